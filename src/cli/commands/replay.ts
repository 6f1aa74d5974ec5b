import { scheduleCeilings, shareCeilings } from '../../ceilings/policy/ceilings.js';
import { loadConfig, NO_FILE } from '../../config/load.js';
import type { Rules } from '../../config/rules.js';
import { windowsOf } from '../../config/schedules.js';
import type { PlannedCeiling, Window } from '../../model/ceilings.js';
import { messageOf } from '../../model/errors.js';
import { plain } from '../../telemetry/plain-text.js';
import { STATE_VERSION, type TraceHeader, type Variation } from '../../trace/model.js';
import { replay } from '../../trace/replay.js';
import { describeReplay } from '../../trace/replay-view.js';
import { variationOf } from '../../trace/variation.js';
import { type Command, type Invocation, printJson } from '../command.js';
import { openTrace } from '../traces.js';

/** A file stands alone, with defaults for what it leaves out. Without one, `--set` goes on top of the recorded keys. */
function variationFor({ config: keys, epochMs }: TraceHeader, { configFile, settings, config }: Invocation): Variation {
  const own = Object.entries(keys).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const load = (more: string[]): typeof config => loadConfig(NO_FILE, [...own, ...more], { readsHadoop: false }).config;
  let recorded: typeof config;
  try {
    recorded = load([]);
  } catch (error) {
    throw new Error(`the trace’s own configuration cannot be read: ${messageOf(error).replaceAll('--set: ', '')}`);
  }
  let calendar: { minute: number; windows: Window[] } | undefined;
  const plan = ({ share, schedules }: Rules, atMs: number): PlannedCeiling[] => {
    const nowMs = epochMs + atMs;
    const minute = Math.floor((epochMs + atMs) / 60_000);
    if (calendar?.minute !== minute) calendar = { minute, windows: windowsOf(schedules, nowMs) };
    return [...shareCeilings(share), ...scheduleCeilings(calendar.windows, share, nowMs)];
  };
  return variationOf(recorded, configFile ? config : load(settings), plan);
}

export const command: Command = async (invocation) => {
  const trace = openTrace(invocation);
  const { header, file, damaged } = trace;
  const isVaried =
    invocation.configFile !== undefined || invocation.settings.some((one) => !one.startsWith('stateDir='));
  const result = replay(trace, isVaried ? variationFor(header, invocation) : undefined);
  if (header.stateVersion !== STATE_VERSION) {
    console.error(
      `cotenant: release ${plain(header.release)} kept the policy’s state in another form, so the replay starts afresh`,
    );
  }
  if (invocation.flags.json) {
    const timeOf = (atMs: number): string => new Date(header.epochMs + atMs).toISOString();
    const differences = result.differences.map(({ fromMs, toMs, ...rest }) => ({
      ...rest,
      from: timeOf(fromMs),
      to: timeOf(toMs),
    }));
    printJson({ file, ...result, differences, damagedLines: damaged });
  } else console.log([file, ...describeReplay(result, header, isVaried)].map(plain).join('\n'));
  return 0;
};

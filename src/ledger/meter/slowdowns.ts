import { nameOf } from '../../model/ceilings.js';
import type { Slowdown } from '../../model/metering.js';
import type { Mode } from '../../model/mode.js';
import type { ControlStatus } from '../../resources/index.js';
import { fewOf } from '../sums.js';

// A mean over a few periods of a quota that binds stays above this part of it.
const AT_LIMIT = 0.8;
// The node is full, and the pods have enough of it that YARN would notice their going.
const CONTENDED = { busy: 0.9, pods: 0.1 };

export type Standing = Omit<Slowdown, 'seconds'>;

function ofCpu({ cpu }: ControlStatus, isPlanned: boolean): Standing | undefined {
  const { starvation, limitCores, target, nodeCores, usage } = cpu;
  const { yarnCores = 0, podsCores = 0, nodeCores: busyCores = podsCores + yarnCores } = usage;
  const pods = fewOf(cpu.verdicts.map(nameOf));
  if (starvation) return { kind: 'starved', cause: starvation.cause, isPlanned: false, least: yarnCores, pods };
  if (limitCores !== null && (target.name === 'pressure' || yarnCores >= AT_LIMIT * limitCores))
    return { kind: 'throttled', cause: target.name, isPlanned, least: limitCores, pods };
  if (busyCores >= CONTENDED.busy * nodeCores && podsCores >= CONTENDED.pods * nodeCores)
    return { kind: 'contended', cause: 'pods', isPlanned: false, least: yarnCores, pods };
  return undefined;
}

/** Of several disks the one with the lowest cap stands for all, so that no time counts twice. */
function ofDisks({ disk }: ControlStatus, isPlanned: boolean): Standing | undefined {
  const caps = disk.devices.flatMap(({ device, capBytesPerSecond, verdicts, causes }) => {
    const writeback = causes.find(({ source }) => source === 'writeback');
    const least = capBytesPerSecond ?? (writeback ? disk.writeLimitBytesPerSecond : null);
    const pods = fewOf([...verdicts, ...(writeback?.verdicts ?? [])].map(nameOf));
    return least === null ? [] : { kind: 'capped' as const, cause: device, isPlanned, least, pods };
  });
  return caps.sort((a, b) => a.least - b.least)[0];
}

function ofMemory({ memory }: ControlStatus, isPlanned: boolean): Standing | undefined {
  if (!memory?.pressure) return undefined;
  return {
    kind: 'reclaimed',
    cause: memory.pressure,
    isPlanned,
    least: null,
    pods: fewOf(memory.verdicts.map(nameOf)),
  };
}

/** What holds YARN back from this report until the next. The control thread reports each change of a limit at once. */
export const slowdownsIn = (control: ControlStatus, mode: Mode): Standing[] =>
  [ofCpu, ofDisks, ofMemory].flatMap((find) => find(control, mode === 'observe') ?? []);

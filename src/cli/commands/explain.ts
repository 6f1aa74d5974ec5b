import { LedgerReader, type Span } from '../../ledger/store/reader.js';
import { type Story, storiesOfPods, storyOfApplication } from '../../ledger/story.js';
import { UsageError } from '../../model/errors.js';
import { storyText } from '../../telemetry/ledger/story-text.js';
import { formatSpan } from '../../telemetry/ledger/words.js';
import { plain } from '../../telemetry/plain-text.js';
import { tracesIn } from '../../trace/directory.js';
import { findTraces } from '../../trace/find.js';
import { applicationIn } from '../application-id.js';
import type { Command } from '../command.js';
import { spanOf } from '../span.js';

const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const MOST_NAMED = 5;

function findPod(given: string, reader: LedgerReader, span: Span): Story | undefined {
  // Without Kubernetes a pod is known by its cgroup, in whose name systemd has underscores.
  const isUid = UID.test(given);
  const name = isUid ? given : given.replace(/^pods?\//, '');
  const isMeant = (pod: string): boolean =>
    isUid ? pod.replaceAll('_', '-').includes(name) : pod === given || pod === name || pod.endsWith(`/${name}`);
  const stories = storiesOfPods(isMeant, reader.minutesWith(isUid ? name.slice(-12) : `${name}"`, span));
  if (stories.length <= 1) return stories[0];
  const names = stories.slice(0, MOST_NAMED).map(({ id }) => plain(id));
  throw new UsageError(`${stories.length} pods have that name, so give one in full: ${names.join(', ')}`);
}

/** Those from the minutes in which something was done, oldest first. */
function tracesOf({ subject, id, fromMs, toMs, slowdowns, endings }: Story, stateDir: string): string[] {
  const moments = [...slowdowns, ...endings.map(({ atMs }) => ({ fromMs: atMs, toMs: atMs }))];
  if (moments.length === 0) return [];
  return findTraces(tracesIn(stateDir), { fromMs, toMs, ...(subject === 'application' && { application: id }) })
    .filter((trace) => moments.some((one) => one.fromMs <= trace.toMs && one.toMs >= trace.fromMs))
    .map(({ file }) => file);
}

export const command: Command = async ({ config, flags, operands: [operand = ''] }) => {
  const given = operand.trim();
  if (given === '') throw new UsageError('explain needs an application or a pod, as in "explain shop/web-0"');
  const span = spanOf(flags, Number.POSITIVE_INFINITY);
  const reader = new LedgerReader(config.stateDir);
  const application = applicationIn(given);
  const story = application
    ? storyOfApplication(application, reader.minutesWith(`"${application}"`, span))
    : findPod(given, reader, span);
  for (const warning of reader.warnings) console.error(`cotenant: ${warning}`);
  if (!story) {
    const during = formatSpan(Math.min(span.toMs, Math.max(span.fromMs, reader.sinceMs)), span.toMs);
    const what = application ? `${application} had no container` : `no pod called ${plain(given)} met YARN`;
    throw new Error(`${what} on this node from ${during}`);
  }
  const traces = tracesOf(story, config.stateDir);
  const more = traces.length > 1 ? `, the newest of ${traces.length}; --at finds the others` : '';
  const advice = traces.length > 0 ? `\n\n"cotenant report" draws ${traces.at(-1)}${more}.` : '';
  const text = flags.json ? JSON.stringify({ ...story, traces }, null, 2) : storyText(story) + advice;
  await new Promise((resolve) => process.stdout.write(`${text}\n`, resolve));
  return 0;
};

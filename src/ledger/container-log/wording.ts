// The text of cotenant.log. Every phrase is a constant, so nothing that names another tenant can get into it. It is
// ASCII, since Hadoop's viewers differ in their encoding.
import { type PlannedCeiling, wordsOfCeilings } from '../../model/ceilings.js';
import type { EvictionReason } from '../../model/eviction.js';
import type { SlowdownKind } from '../../model/metering.js';
import type { Starvation } from '../../resources/cpu/model.js';
import { type Delay, type Episode, mainDelaysOf, presentOf, type Story, type TimedEnding } from './story.js';

const DELAYS: Record<SlowdownKind, string> = {
  starved: 'it was starved of CPU',
  throttled: 'its CPU was limited',
  contended: 'it waited for CPU',
  capped: 'its reads and writes were limited',
  reclaimed: 'it waited for memory',
};

const REASONS: Record<EvictionReason, string> = {
  headroom: 'the node was short of memory',
  oom: 'the node was about to run out of memory',
  thrashing: 'pods needed the memory',
  planned: "YARN's share of the node had shrunk",
  starved: 'it was starved of CPU on this node',
  disk_space: "the node's disk was about to fill up",
  overcommit: 'the node had lent out memory that containers were not using, and needed it back',
};

const CPU_CAUSES: Record<Exclude<Starvation['cause'], PlannedCeiling['name']>, string> = {
  pods: 'pods came first',
  pressure: 'pods came first',
  host: 'other programs on the node came first',
  capacity: 'YARN was using all the CPU that it has here',
};

const CAUSES = new Map(Object.entries({ ...REASONS, ...CPU_CAUSES, ...wordsOfCeilings('toJobOwner') }));

const ROUTES: Record<TimedEnding['route'], { what: string; meaning: string }> = {
  decommission: {
    what: 'It was asked to finish its tasks and exit',
    meaning: 'Spark counts no failure for that. If it takes too long, it is preempted.',
  },
  rm: {
    what: 'The ResourceManager was asked to preempt it',
    meaning: 'Spark and MapReduce count no failure for that, and run its work again. Flink counts one.',
  },
  local: {
    what: 'It was killed',
    meaning: 'Its exit status is 137. Spark, MapReduce and Flink count that as a failure.',
  },
};

const timeOf = (atMs: number): string => `${new Date(atMs).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

const durationOf = (seconds: number): string =>
  seconds < 120 ? `${Math.max(1, Math.round(seconds))} s` : `${Math.round(seconds / 60)} min`;

function describeDelay({ kind, cause, seconds }: Delay): string {
  const why = CAUSES.get(cause);
  return `For ${durationOf(seconds)} ${DELAYS[kind]}${why ? `, because ${why}` : ''}.`;
}

function describeEpisode(episode: Episode, mayGoOn: boolean): string[] {
  return [
    `${timeOf(episode.fromMs)}  It was slowed, until ${timeOf(episode.toMs)}${mayGoOn ? ' at least' : ''}.`,
    ...mainDelaysOf(episode).map(describeDelay),
  ];
}

function adviceFor({ route, reason, isCause }: TimedEnding): string[] {
  if (isCause && reason === 'disk_space')
    return ['Its own writes were filling the disk. Spill less, or spread the work over more containers.'];
  if (isCause) return ['Its own growth made the shortage. Use less memory, or spread the work over more containers.'];
  return route === 'local' ? ['The job did nothing wrong. If this happens often, allow it more failures.'] : [];
}

function describeEnding(ending: TimedEnding): string[] {
  const { what, meaning } = ROUTES[ending.route];
  return [`${timeOf(ending.atMs)}  ${what}, because ${REASONS[ending.reason]}.`, meaning, ...adviceFor(ending)];
}

export function tell(container: string, story: Story): string {
  const { omitted, past, endings } = story;
  const present = presentOf(story);
  const episodes = present ? [...past, present] : past;
  const entries = [
    ...episodes.map((one) => ({ atMs: one.fromMs, lines: describeEpisode(one, one === present) })),
    ...endings.map((one) => ({ atMs: one.atMs, lines: describeEnding(one) })),
  ].sort((a, b) => a.atMs - b.atMs);
  const paragraphs = [
    `On this node YARN runs beside Kubernetes pods, and cotenant lets the pods go first.\nThis is what that meant for ${container}.`,
    ...(omitted > 0 ? [`Earlier slowdowns that are left out: ${omitted}.`] : []),
    ...entries.map(({ lines }) => lines.join('\n  ')),
    ...(endings.length === 0 ? ['Speculative execution lets another node take over a task that is slowed.'] : []),
  ];
  return `${paragraphs.join('\n\n')}\n`;
}

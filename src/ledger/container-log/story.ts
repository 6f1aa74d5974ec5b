// What a container has been through, and when that is worth telling. It holds no name of a pod or of another job.
import type { MeteredContainer, Metering, SlowdownKind } from '../../model/metering.js';
import type { Ended } from '../endings.js';

// YARN counts as starved only after 5 s, so this is as long as an episode lasts before containers are moved.
const MUCH_STARVED_SECONDS = 10;
// Spark's and Flink's heartbeats time out at about this, and the cuts for a pod's burst end long before.
const MUCH_SECONDS = 60;
// A reading belongs to an episode if the container was held back for this part of it.
const SLOWED_SHARE = 0.5;
// Containers also wait for each other. Pods are blamed only where they leave YARN less than this part of the node.
const CONTENDED_SHARE = 0.5;
// So that an episode of a day is written about 60 times, and not at each of its thousands of readings.
const REWRITE_GROWTH = 1.1;
// With these the text fits a screen or two. A container has several endings only if the NodeManager relaunches it.
const KEPT = { episodes: 5, delaysShown: 4, endings: 3 };

export interface Delay {
  kind: SlowdownKind;
  cause: string;
  seconds: number;
}

/** Readings in a row in which the container was held back. Times are epoch times. */
export interface Episode {
  fromMs: number;
  toMs: number;
  delays: Delay[];
}

export type TimedEnding = Omit<Ended, 'container' | 'route'> & {
  route: Exclude<Ended['route'], 'withheld'>;
  atMs: number;
};

export interface Story {
  /** How many episodes came before those that are kept. */
  omitted: number;
  past: Episode[];
  present: Episode | undefined;
  endings: TimedEnding[];
}

export const NO_STORY: Story = { omitted: 0, past: [], present: undefined, endings: [] };

const secondsOf = (delays: readonly Delay[]): number => delays.reduce((sum, { seconds }) => sum + seconds, 0);
const starvedSecondsOf = (delays: readonly Delay[]): number =>
  secondsOf(delays.filter(({ kind }) => kind === 'starved'));

/** One that an eviction falls in, or ends, is part of its explanation however short it was. */
function isMuch({ fromMs, toMs, delays }: Episode, endings: readonly TimedEnding[]): boolean {
  if (endings.some(({ atMs }) => atMs >= fromMs && atMs <= toMs)) return true;
  return starvedSecondsOf(delays) >= MUCH_STARVED_SECONDS || secondsOf(delays) >= MUCH_SECONDS;
}

/** The container's time of each kind, shared among the causes as YARN's was. */
function delaysOf({ slowedSeconds }: MeteredContainer, { slowdowns }: Metering, nodeCores: number): Delay[] {
  const real = slowdowns.filter(({ isPlanned, seconds }) => !isPlanned && seconds > 0);
  return real.flatMap(({ kind, cause, seconds, least }) => {
    if (kind === 'contended' && (least ?? 0) >= CONTENDED_SHARE * nodeCores) return [];
    const own = ((slowedSeconds[kind] ?? 0) * seconds) / secondsOf(real.filter((one) => one.kind === kind));
    // The owner need not know which disk it was.
    return own > 0 ? { kind, cause: kind === 'capped' ? 'pods' : cause, seconds: own } : [];
  });
}

/** One for each kind and cause, the longest first. */
function merged(delays: readonly Delay[]): Delay[] {
  const sums = new Map<string, Delay>();
  for (const delay of delays) {
    const key = `${delay.kind} ${delay.cause}`;
    sums.set(key, { ...delay, seconds: delay.seconds + (sums.get(key)?.seconds ?? 0) });
  }
  return [...sums.values()].sort((a, b) => b.seconds - a.seconds);
}

function withPresentOver(story: Story): Story {
  const { omitted, present, endings } = story;
  if (!present) return story;
  if (!isMuch(present, endings)) return { ...story, present: undefined };
  const all = [...story.past, present];
  const past = all.slice(-KEPT.episodes);
  return { omitted: omitted + all.length - past.length, past, present: undefined, endings };
}

export function withReading(story: Story, container: MeteredContainer, metering: Metering, nodeCores: number): Story {
  const delays = delaysOf(container, metering, nodeCores);
  const isSlowed = starvedSecondsOf(delays) > 0 || secondsOf(delays) > SLOWED_SHARE * container.seconds;
  if (!isSlowed) return withPresentOver(story);
  const { present: before } = story;
  // One that has only just started was not there for the whole reading.
  const fromMs = before?.fromMs ?? (container.hasEnded ? metering.fromMs : metering.toMs - container.seconds * 1e3);
  const present = { fromMs, toMs: metering.toMs, delays: merged([...(before?.delays ?? []), ...delays]) };
  return container.hasEnded ? withPresentOver({ ...story, present }) : { ...story, present };
}

export const withEnding = (story: Story, ending: TimedEnding): Story => ({
  ...story,
  endings: [...story.endings, ending].slice(-KEPT.endings),
});

/** The episode that still lasts, if it is worth telling. */
export const presentOf = ({ present, endings }: Story): Episode | undefined =>
  present && isMuch(present, endings) ? present : undefined;

export const mainDelaysOf = ({ delays }: Episode): Delay[] => delays.slice(0, KEPT.delaysShown);

/** Whether the file, which has the story as `told`, is to be written again. */
export function hasNews(story: Story, told: Story): boolean {
  if (story.endings !== told.endings || story.past !== told.past) return true;
  const [now, then] = [presentOf(story), presentOf(told)];
  if (!now || now === then) return false;
  // The logs of one that is being evicted may be collected at any moment.
  if (!then || story.endings.some(({ atMs }) => atMs >= then.toMs)) return true;
  return secondsOf(now.delays) >= REWRITE_GROWTH * secondsOf(then.delays);
}

// What happened to one application or pod, from the ledger's minutes.

import { applicationOf, type Owner } from '../model/containers.js';
import type { Slowdown } from '../model/metering.js';
import { greatestLosses, type Loss, type LostMinute, lostMinuteOf } from './losses.js';
import { type Ending, type Entry, LONGEST_GAP_MS, MINUTE_MS } from './model.js';
import { addFigures, addOwner, addSlowdown } from './sums.js';

interface Stretch {
  fromMs: number;
  toMs: number;
}

export interface Story extends Stretch, Owner {
  subject: 'application' | 'pod';
  id: string;
  figures: Partial<Record<string, number>>;
  /** For an application, `seconds` is its own part. For a pod, these were for its sake. */
  slowdowns: (Slowdown & Stretch)[];
  endings: Ending[];
  losses: Loss[];
  omitsLosses?: boolean;
}

function extend(story: Story | undefined, { minuteMs }: Entry, subject: Story['subject'], id: string): Story {
  const begun = story ?? {
    subject,
    id,
    fromMs: minuteMs,
    toMs: 0,
    figures: {},
    slowdowns: [],
    endings: [],
    losses: [],
  };
  begun.toMs = minuteMs + MINUTE_MS;
  return begun;
}

function addEpisode({ slowdowns }: Story, slowdown: Slowdown, minuteMs: number): void {
  const isSame = ({ kind, cause, isPlanned }: Slowdown): boolean =>
    kind === slowdown.kind && cause === slowdown.cause && isPlanned === slowdown.isPlanned;
  const last = slowdowns.findLast(isSame);
  const toMs = minuteMs + MINUTE_MS;
  if (last && minuteMs - last.toMs <= LONGEST_GAP_MS) addSlowdown([Object.assign(last, { toMs })], slowdown);
  else slowdowns.push({ ...slowdown, fromMs: minuteMs, toMs });
}

/** `minutes` come oldest first. Undefined if none of them knows it. */
export function storyOfApplication(id: string, minutes: Iterable<Entry>): Story | undefined {
  let story: Story | undefined;
  const owners = new Map<string, Owner>();
  for (const entry of minutes) {
    addOwner(owners, id, entry.owners.get(id) ?? {});
    const figures = entry.applications.get(id);
    if (!figures) continue;
    story = extend(story, entry, 'application', id);
    addFigures(story.figures, figures);
    story.endings.push(...entry.endings.filter(({ container }) => applicationOf(container) === id));
    for (const slowdown of entry.slowdowns) {
      const ofKind = entry.slowdowns.filter(({ kind, isPlanned }) => kind === slowdown.kind && !isPlanned);
      const allSeconds = ofKind.reduce((sum, { seconds }) => sum + seconds, 0);
      const share = slowdown.isPlanned ? 1 : (figures[`${slowdown.kind}Seconds`] ?? 0) / allSeconds;
      if (share > 0) addEpisode(story, { ...slowdown, seconds: share * slowdown.seconds }, entry.minuteMs);
    }
  }
  return story && { ...story, ...owners.get(id) };
}

const podsIn = ({ pods, slowdowns, endings }: Entry): Set<string> =>
  new Set([...pods.keys(), ...[...slowdowns, ...endings].flatMap((one) => one.pods)]);

/** One for each pod that `isMeant`. */
export function storiesOfPods(isMeant: (pod: string) => boolean, minutes: Iterable<Entry>): Story[] {
  const stories = new Map<string, { story: Story; lost: LostMinute[] }>();
  for (const entry of minutes) {
    const { minuteMs } = entry;
    for (const id of [...podsIn(entry)].filter(isMeant)) {
      const story = extend(stories.get(id)?.story, entry, 'pod', id);
      const lost = stories.get(id)?.lost ?? [];
      stories.set(id, { story, lost });
      story.endings.push(...entry.endings.filter(({ pods }) => pods.includes(id)));
      for (const slowdown of entry.slowdowns) if (slowdown.pods.includes(id)) addEpisode(story, slowdown, minuteMs);
      const figures = entry.pods.get(id);
      if (!figures) continue;
      addFigures(story.figures, figures);
      lost.push(lostMinuteOf(entry, figures));
    }
  }
  return [...stories.values()].map(({ story, lost }) => ({ ...story, ...greatestLosses(lost) }));
}

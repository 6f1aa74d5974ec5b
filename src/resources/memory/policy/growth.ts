// Whose growth made a shortage. Time is no guide, since a leak may take a second or a day. So the blame is shared out
// by what each has taken of the last memory that the node lost.
import type { Container } from '../../../model/containers.js';
import { MIB } from '../../../model/units.js';
import type { MemorySample } from '../model.js';

// Of the vital reserve: how far memory moves between two marks, and the loss that is shared out.
const PART = { mark: 0.25, judged: 0.5 };
// With this many vital reserves available, slow growth is far from making a shortage.
const ROOMY = 3;
const MARKS_KEPT = 6;
// With less of the loss than this, a container is one of many that grow as they should.
const LEAST_SHARE = 0.25;
// Within the error of a cgroup's counters on a small node.
const LEAST_MOVE_BYTES = MIB;
// Slow growth is looked at this often. A container that has been still for three looks has stopped.
const LOOK_MS = 5000;
const STILL_MS = { least: 1000, most: 3 * LOOK_MS };

type Sizes = Readonly<Record<string, number>>;

interface Mark {
  atMs: number;
  usedBytes: number;
  sizes: Sizes;
}

export interface Growth {
  /** Oldest first. */
  marks: Mark[];
  latest: Mark | null;
  /** When each container last grew, and the least that it has held since. */
  grew: Readonly<Record<string, { atMs: number; bytes: number }>>;
  /** The size of each ApplicationMaster when it first made a shortage. */
  masters: Sizes;
}

export const NO_GROWTH: Growth = { marks: [], latest: null, grew: {}, masters: {} };

const usedIn = ({ node }: MemorySample): number => node.totalBytes - node.availableBytes;

/** Not from YARN's total, which can keep a container that has ended for seconds. */
const othersIn = ({ usedBytes, sizes }: Omit<Mark, 'atMs'>): number =>
  Object.values(sizes).reduce((rest, bytes) => rest - bytes, usedBytes);

const hasMovedSince = (mark: Mark | undefined, sample: MemorySample, vitalBytes: number): boolean =>
  !mark || Math.abs(usedIn(sample) - mark.usedBytes) >= PART.mark * vitalBytes;

/** On a node where nothing moves, no container is read. */
export function needsSizes(
  { marks, latest }: Growth,
  sample: MemorySample,
  vitalBytes: number,
  isShort: boolean,
): boolean {
  if (sample.sizes) return false;
  if (!latest || hasMovedSince(marks.at(-1), sample, vitalBytes)) return true;
  const isLookDue = sample.atMs - latest.atMs >= LOOK_MS && sample.node.availableBytes < ROOMY * vitalBytes;
  return (isShort || isLookDue) && Math.abs(usedIn(sample) - latest.usedBytes) >= LEAST_MOVE_BYTES;
}

export function updateGrowth(before: Growth, sample: MemorySample, vitalBytes: number): Growth {
  const { atMs, sizes } = sample;
  if (!sizes) return before;
  const latest = { atMs, usedBytes: usedIn(sample), sizes };
  const grew = Object.entries(sizes).map(([id, bytes]) => {
    // At the first look, nothing is known to be new.
    const last = before.grew[id] ?? { atMs: Number.NEGATIVE_INFINITY, bytes: before.latest ? 0 : bytes };
    const hasGrown = bytes - last.bytes >= LEAST_MOVE_BYTES;
    return [id, hasGrown ? { atMs, bytes } : { ...last, bytes: Math.min(bytes, last.bytes) }] as const;
  });
  const isMark = hasMovedSince(before.marks.at(-1), sample, vitalBytes);
  return {
    marks: isMark ? [...before.marks.slice(1 - MARKS_KEPT), latest] : before.marks,
    latest,
    grew: Object.fromEntries(grew),
    masters: Object.fromEntries(Object.entries(before.masters).filter(([id]) => id in sizes)),
  };
}

/** The containers that took much of what the node lost last, and are still growing. */
function growers({ marks, latest, grew }: Growth, sample: MemorySample, vitalBytes: number): string[] {
  const othersBytes = othersIn({ usedBytes: usedIn(sample), sizes: latest?.sizes ?? {} });
  const losses = marks.map((mark) => {
    const rises = Object.entries(latest?.sizes ?? {}).map(([id, bytes]) => ({
      id,
      bytes: Math.max(0, bytes - (mark.sizes[id] ?? 0)),
    }));
    const yarnBytes = rises.reduce((sum, { bytes }) => sum + bytes, 0);
    const bytes = yarnBytes + Math.max(0, othersBytes - othersIn(mark));
    return { sinceMs: mark.atMs, rises, yarnBytes, bytes };
  });
  const loss = losses.findLast(({ bytes }) => bytes >= PART.judged * vitalBytes) ?? losses[0];
  if (!loss || loss.bytes < PART.mark * vitalBytes || loss.yarnBytes <= loss.bytes / 2) return [];
  const isGrowing = (id: string): boolean => {
    const lastMs = grew[id]?.atMs ?? Number.NEGATIVE_INFINITY;
    return sample.atMs - lastMs <= Math.min(STILL_MS.most, Math.max(STILL_MS.least, lastMs - loss.sinceMs));
  };
  return loss.rises.filter(({ id, bytes }) => bytes >= LEAST_SHARE * loss.bytes && isGrowing(id)).map(({ id }) => id);
}

/**
 * The containers whose own growth makes the present shortage. A master takes its whole application with it, and every
 * master grows as it starts, so it counts only once it has gone on to take as much again.
 */
export function findCauses(
  before: Growth,
  sample: MemorySample,
  containers: readonly Container[],
  vitalBytes: number,
): { growth: Growth; causes: string[] } {
  // At rest there are none, and every container at every mark would be compared for nothing.
  if (containers.length === 0) return { growth: before, causes: [] };
  const ids = growers(before, sample, vitalBytes);
  const found = containers.filter(({ id }) => ids.includes(id));
  const sizeOf = (id: string): number => before.latest?.sizes[id] ?? 0;
  const firstSizes = found.filter(({ isMaster }) => isMaster).map(({ id }): [string, number] => [id, sizeOf(id)]);
  const masters = { ...Object.fromEntries(firstSizes), ...before.masters };
  const causes = found.filter(
    ({ id, isMaster }) => !isMaster || sizeOf(id) - (masters[id] ?? 0) >= PART.judged * vitalBytes,
  );
  return { growth: { ...before, masters }, causes: causes.map(({ id }) => id) };
}

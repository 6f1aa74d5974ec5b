import type { ControlLimits } from '../../../model/ceilings.js';
import type { Threshold } from '../../../model/eviction.js';
import { type Amount, GIB, MIB } from '../../../model/units.js';
import type { MemorySettings, NodeMemory } from '../model.js';

// On a small node a percentage would be less than a pod can take between two samples.
const LEAST_HEADROOM_BYTES = 256 * MIB;
// The headroom buys time, and a pod on a node of 1 TiB does not grow sixteen times as fast as on one of 64 GiB.
// Above that size the default grows with the square root, to 12.8 GiB on 1 TiB.
const USUAL_HEADROOM = { fraction: 0.05, linearBytes: 64 * GIB };
// The counters of 256 CPUs can be off by about half of the most.
const LAST = { part: 0.25, mostBytes: GIB };

type ReserveSettings = Pick<MemorySettings, 'headroom' | 'thresholds'> & {
  controlLimits?: Pick<ControlLimits, 'thresholds'>;
};

// How far ahead a kill must come: a sample, the list of containers, and the start of a victim's release. A large node
// has a hundred to list, and learns how fast its victims free only from the first.
const LEAD_S = { least: 0.06, most: 0.25 };

export interface Reserve {
  headroomBytes: number;
  thresholds: { owner: string; bytes: number }[];
  /** The headroom on top of the highest threshold: others must never find a reason to evict a pod. */
  bytes: number;
  /** The part of it that is within the default, and that no mistaken setting can have inflated. */
  vitalBytes: number;
  /** What must be left at the worst moment of a surge. */
  lastBytes: number;
  /** What is worth an eviction even on a steady node, above any threshold. */
  marginBytes: number;
  /** The rest of the default headroom, which only buys time in a fall. One that the operator states is kept whole. */
  slackBytes: number;
  leadSeconds: number;
}

/** A threshold that the operator states replaces those that were found for the same program. */
function thresholdsOf({ thresholds, controlLimits }: ReserveSettings): Threshold[] {
  const found = controlLimits?.thresholds?.filter(({ owner }) => !thresholds.some((one) => one.owner === owner));
  return [...(found ?? []), ...thresholds];
}

export function reserveOf(
  settings: ReserveSettings,
  { totalBytes, hugePageBytes = 0 }: Pick<NodeMemory, 'totalBytes' | 'hugePageBytes'>,
): Reserve {
  const bytesOf = (amount: Amount, ofBytes: number, leastBytes = 0): number =>
    'bytes' in amount ? amount.bytes : Math.max(leastBytes, Math.round(amount.fraction * ofBytes));
  const usableBytes = totalBytes - hugePageBytes;
  const scaledBytes = Math.min(usableBytes, Math.sqrt(usableBytes * USUAL_HEADROOM.linearBytes));
  const usualBytes = bytesOf({ fraction: USUAL_HEADROOM.fraction }, scaledBytes, LEAST_HEADROOM_BYTES);
  const headroomBytes = settings.headroom ? bytesOf(settings.headroom, usableBytes, LEAST_HEADROOM_BYTES) : usualBytes;
  // Both programs take their percentages of the whole machine.
  const thresholds = thresholdsOf(settings).map(({ owner, available }) => ({
    owner,
    bytes: bytesOf(available, totalBytes),
  }));
  const bytes = headroomBytes + Math.max(0, ...thresholds.map((threshold) => threshold.bytes));
  const vitalBytes = Math.min(bytes, usualBytes);
  const lastBytes = Math.min(LAST.part * vitalBytes, LAST.mostBytes);
  const marginBytes = 2 * lastBytes;
  const slackBytes = settings.headroom ? 0 : headroomBytes - marginBytes;
  const leadSeconds = LEAD_S.least + ((LEAD_S.most - LEAD_S.least) * lastBytes) / LAST.mostBytes;
  return { headroomBytes, thresholds, bytes, vitalBytes, lastBytes, marginBytes, slackBytes, leadSeconds };
}

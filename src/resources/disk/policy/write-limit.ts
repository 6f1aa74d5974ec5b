// How fast YARN may dirty pages, where the kernel writes them back outside its cgroup. What is dirty already is written
// whatever is done, so this follows the pods' mean loss over seconds, and makes no trial.

import type { DiskSettings } from '../model.js';
import { type Baselines, learn, recall } from './baselines.js';
import type { Causes } from './causes.js';
import {
  allowedLoss,
  type Classed,
  extend,
  isActive,
  lossOf,
  lossUnderCap,
  NO_WINDOW,
  type Tally,
  type Window,
} from './harm.js';

const PERIOD_MS = 3000;
const POD_IDLE_MS = 2000;
// By default the kernel writes a page 30 s after it was dirtied, at the latest.
const QUIET_MS = 40_000;

export interface WriteLimit {
  bytesPerSecond: number;
  /** How fast the disk takes writeback. */
  peak: number;
  /** The pods for whose sake it stands, as they did when it began. */
  pods: ReadonlyMap<string, Tally>;
  window: Window;
  writtenBytes: number;
  activeAtMs: number;
  writtenAtMs: number;
}

function start({ writeback }: Causes, sample: Classed, floor: number): WriteLimit | null {
  const { atMs, spanMs, beyondCap } = sample;
  if (writeback?.atMs !== atMs) return null;
  const harmed = [...extend(NO_WINDOW, sample).pods].filter(([pod]) =>
    writeback.verdicts.some((one) => one.pod === pod),
  );
  const peak = ((beyondCap?.writeback ?? 0) * 1e3) / spanMs;
  const share = Math.min(1, ...harmed.map(([, now]) => allowedLoss(now)));
  const times = { activeAtMs: atMs, writtenAtMs: atMs };
  const bytesPerSecond = Math.max(floor, share * peak);
  return { bytesPerSecond, peak, pods: new Map(harmed), window: NO_WINDOW, writtenBytes: 0, ...times };
}

const writtenRateOf = ({ writtenBytes, window }: WriteLimit): number => (writtenBytes * 1e3) / window.spanMs;

function adjust(limit: WriteLimit, known: Baselines, atMs: number): number {
  const { bytesPerSecond, peak, pods, window } = limit;
  const written = writtenRateOf(limit);
  let excess = 0;
  let share = 1;
  for (const [pod, now] of window.pods) {
    if (!pods.has(pod)) continue;
    const baseline = recall(known, pod, atMs)?.baseline;
    const loss = baseline ? lossUnderCap(now, baseline, written / peak) : lossOf(now, undefined);
    excess = Math.max(excess, loss / allowedLoss(now));
    share = Math.min(share, allowedLoss(now));
  }
  // The limit has not shown its effect while older pages are going out, or while none are.
  if (written < bytesPerSecond / 4 || (written > 2 * bytesPerSecond && excess > 1)) return bytesPerSecond;
  // Under this share of the disk's time, the rest of the loss is not writeback's.
  return Math.max(share * peak, bytesPerSecond * Math.min(2, Math.max(0.5, 1 / excess)));
}

/** A pod that has no baseline gets one from how it does under the limit, since writeback may never pause. */
export function updateWriteLimit(
  before: WriteLimit | null,
  sample: Classed,
  { causes, known }: { causes: Causes; known: Baselines },
  { floorBytesPerSecond: floor }: DiskSettings,
): { writeLimit: WriteLimit | null; known: Baselines } {
  if (!before) return { writeLimit: start(causes, sample, floor), known };
  const { atMs, spanMs, beyondCap: { writeback = 0 } = {} } = sample;
  const rate = (writeback * 1e3) / spanMs;
  const isPodActive = [...extend(NO_WINDOW, sample).pods].some(([pod, now]) => {
    const first = before.pods.get(pod);
    return first && isActive(now, first);
  });
  const limit = {
    ...before,
    peak: Math.max(before.peak, rate),
    window: extend(before.window, sample),
    writtenBytes: before.writtenBytes + writeback,
    activeAtMs: isPodActive ? atMs : before.activeAtMs,
    writtenAtMs: rate > floor ? atMs : before.writtenAtMs,
  };
  if (atMs - limit.activeAtMs >= POD_IDLE_MS || atMs - limit.writtenAtMs >= QUIET_MS)
    return { writeLimit: null, known };
  if (limit.window.spanMs < PERIOD_MS) return { writeLimit: limit, known };

  const hasHeld = writtenRateOf(limit) <= 2 * limit.bytesPerSecond;
  const pods = new Map([...limit.window.pods].filter(([pod]) => hasHeld && !recall(known, pod, atMs)));
  const learnt = learn(known, { ...limit.window, pods }, atMs);
  const bytesPerSecond = Math.max(floor, adjust(limit, learnt, atMs));
  const next = { ...limit, bytesPerSecond, window: NO_WINDOW, writtenBytes: 0 };
  return { writeLimit: bytesPerSecond >= limit.peak ? null : next, known: learnt };
}

import { smooth } from '../../../model/timing/smoothing.js';
import type { NodeMemory } from '../model.js';
import type { Reserve } from './headroom.js';

// The rate of the fall is a mean over two or three samples at the usual fast pace.
const FALL_MS = 40;
// A fall within the reserve counts once it has gone on through two of these.
const TREND_MS = 150;
// A preemption takes about two heartbeats, and the call may have to wait for its turn.
const PREEMPTION_LEAD_S = 15;

interface Trend {
  atMs: number;
  availableBytes: number;
  /** In the last two spans. */
  bytesPerSecond: [number, number];
}

/** The node's available memory against the reserve. */
export interface Shortage {
  atMs: number;
  availableBytes: number;
  reusedBytes: number;
  fallBytesPerSecond: number;
  isRising: boolean;
  /** Until the last reserve, at the faster of the mean rate and the latest. */
  leftMs: number;
  /** Null while the node has its reserve. */
  trend: Trend | null;
  /** The part of the reserve that the node has had. The rest may be a mistake in the settings, so it is not urgent. */
  hadBytes: number;
  /** What can wait for a planned shrink. */
  excessBytes: number;
  /** What must come back soon, if the fall goes on. */
  wantedBytes: number;
  /** What must come back soon in any case. */
  lackingBytes: number;
  /** What must come back at once, since the kernel's OOM killer would be quicker than the RM. */
  criticalBytes: number;
  /** The part of that which the node has not lost yet. */
  foreseenBytes: number;
}

function updateTrend(before: Trend | null | undefined, atMs: number, availableBytes: number): Trend {
  if (!before) return { atMs, availableBytes, bytesPerSecond: [0, 0] };
  const spanMs = atMs - before.atMs;
  if (spanMs < TREND_MS) return before;
  const fall = Math.max(0, ((before.availableBytes - availableBytes) * 1e3) / spanMs);
  return { atMs, availableBytes, bytesPerSecond: [before.bytesPerSecond[1], fall] };
}

export function updateShortage(before: Shortage | null, node: NodeMemory, reserve: Reserve): Shortage {
  const { atMs, availableBytes, reusedBytes = 0 } = node;
  const spanMs = before ? atMs - before.atMs : 0;
  // Memory that a scan has just found to be in use was not lost at this moment.
  const foundBytes = Math.max(0, reusedBytes - (before?.reusedBytes ?? 0));
  const lostBytes = before && spanMs > 0 ? before.availableBytes - availableBytes - foundBytes : 0;
  // Memory that has just come back must not hide a fall that goes on.
  const fall = lostBytes > 0 ? (lostBytes * 1e3) / spanMs : 0;
  const fallBytesPerSecond = smooth(before?.fallBytesPerSecond, fall, spanMs, FALL_MS);

  const hadBytes =
    availableBytes >= reserve.bytes ? reserve.bytes : Math.min(reserve.bytes, before?.hadBytes ?? reserve.vitalBytes);
  const floorBytes = hadBytes - reserve.slackBytes;
  const trend = availableBytes < hadBytes ? updateTrend(before?.trend, atMs, availableBytes) : null;
  const comingBytes = trend ? Math.min(...trend.bytesPerSecond) * PREEMPTION_LEAD_S : 0;

  // Most bursts stop, so a fall is believed no further ahead than the vital reserve.
  const aheadBytes = Math.min(fallBytesPerSecond * reserve.leadSeconds, reserve.vitalBytes);
  const criticalBytes = Math.max(0, reserve.lastBytes + aheadBytes - availableBytes);
  return {
    atMs,
    availableBytes,
    reusedBytes,
    fallBytesPerSecond,
    isRising: lostBytes < 0,
    leftMs:
      (Math.max(reserve.lastBytes, availableBytes - reserve.lastBytes) * 1e3) / Math.max(fall, fallBytesPerSecond),
    trend,
    hadBytes,
    excessBytes: Math.max(0, reserve.bytes - availableBytes),
    wantedBytes: Math.max(0, Math.min(hadBytes, floorBytes + comingBytes) - availableBytes),
    lackingBytes: Math.max(0, floorBytes - availableBytes),
    criticalBytes,
    foreseenBytes: Math.min(criticalBytes, aheadBytes),
  };
}

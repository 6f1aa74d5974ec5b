// The hooks run in the pods' own time, so a sensor that costs much does the harm that it is there to see.

import { type Backoff, nextBackoff } from '../../../model/timing/backoff.js';

// Of the node's CPU time: two fifths of the default tolerance. At 200 ns an event, that is 100,000 events a second on each CPU.
export const MOST_HOOK_SHARE = 0.02;
// Long enough that a storm of switches at a job's start is no reason.
const WINDOW_MS = 10_000;
const RETRY = { firstMs: 600_000, mostMs: 14_400_000, forgetMs: 14_400_000 };

export interface HookCost {
  /** Each CPU's total at the start of the window. */
  from: { atMs: number; seconds: number[] } | null;
  /** When they last cost too much, and what share of the node that was. */
  dropped: (Backoff & { share: number }) | null;
}

export const NO_HOOK_COST: HookCost = { from: null, dropped: null };

export const isDropped = ({ dropped }: HookCost, atMs: number): boolean => dropped !== null && atMs < dropped.untilMs;

export const isCostDue = ({ from }: HookCost, atMs: number): boolean => !from || atMs - from.atMs >= WINDOW_MS;

/** The node may be only a part of the machine, so the dearest CPUs stand for it. */
export function updateHookCost(
  { from, dropped }: HookCost,
  atMs: number,
  seconds: number[],
  nodeCores: number,
): HookCost {
  if (!from) return { from: { atMs, seconds }, dropped };
  const steps = seconds.map((total, cpu) => total - (from.seconds[cpu] ?? total)).sort((a, b) => b - a);
  const dearest = steps.slice(0, Math.ceil(nodeCores)).reduce((sum, step) => sum + step, 0);
  const share = (dearest * 1e3) / (atMs - from.atMs) / nodeCores;
  if (share <= MOST_HOOK_SHARE) return { from: { atMs, seconds }, dropped };
  return { from: null, dropped: { ...nextBackoff(dropped, atMs, RETRY), share } };
}

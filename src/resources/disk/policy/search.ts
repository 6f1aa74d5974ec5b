import type { CapReason, DiskVerdict } from '../model.js';
import { loadOf, NO_WINDOW, type Tally, verdictOn, type Window } from './harm.js';

// One clean window may be chance.
export const CLEAN_WINDOWS_TO_CLIMB = 4;

/** A pod for whose sake YARN is capped. */
export interface ProtectedPod {
  verdict: DiskVerdict;
  baseline: Tally;
  activeAtMs: number;
  /** Its rate has risen with YARN at the floor. PSI does not count a wait for the journal, so that may be the only sign. */
  hasGained?: boolean;
}

/**
 * The search for the highest cap that does no harm. A disk's own speed drifts, so only a comparison of neighbouring
 * windows convicts: one under the cap, and the next with YARN at the floor.
 */
export interface Search {
  reason: CapReason;
  /** The cap, or at the floor the one that is in question. */
  bytesPerSecond: number;
  /** Set at the floor: the window that led there. */
  accused: Window | null;
  window: Window;
  sinceMs: number;
  changedAtMs: number;
  isSettling: boolean;
  checkedAtMs: number;
  /** When YARN last came near its cap. */
  usedAtMs: number;
  /** YARN's load before it was capped. */
  fullLoad: number;
  cleanWindows: number;
  /** The loads that were last found harmless and harmful. Harm often begins sharply, somewhere between them. */
  bounds: { clean: number; harmful: number };
  /** The last window looked harmful. A check on that alone would convict whenever the disk had a slow moment. */
  isSuspect: boolean;
  protectedPods: ReadonlyMap<string, ProtectedPod>;
}

/** `quiet` is the trial's window. */
export type SearchEnd = { end: 'pods_idle' | 'cap_unused' } | { end: 'no_help'; accused: Window; quiet: Window };

export function startSearch(accused: Window, atMs: number): Search {
  const fullLoad = loadOf(accused.yarn, accused.spanMs);
  return {
    reason: 'trial',
    bytesPerSecond: fullLoad,
    accused,
    window: NO_WINDOW,
    sinceMs: atMs,
    changedAtMs: atMs,
    isSettling: true,
    checkedAtMs: atMs,
    usedAtMs: atMs,
    fullLoad,
    cleanWindows: CLEAN_WINDOWS_TO_CLIMB,
    bounds: { clean: 0, harmful: Number.POSITIVE_INFINITY },
    isSuspect: false,
    protectedPods: new Map(),
  };
}

/** With no trial, for pods whose baselines are known. */
export function startAt(
  from: Pick<Search, 'reason' | 'bytesPerSecond' | 'fullLoad'>,
  baselines: ReadonlyMap<string, Tally>,
  { pods }: Window,
  atMs: number,
): Search {
  const protect = ([pod, baseline]: [string, Tally]): [string, ProtectedPod] => [
    pod,
    { baseline, activeAtMs: atMs, verdict: verdictOn(pod, pods.get(pod) ?? baseline, baseline) },
  ];
  return {
    ...startSearch(NO_WINDOW, atMs),
    ...from,
    accused: null,
    protectedPods: new Map([...baselines].map(protect)),
  };
}

export function capOf({ accused, bytesPerSecond }: Search, floor: number): number {
  return accused ? floor : Math.max(floor, Math.round(bytesPerSecond));
}

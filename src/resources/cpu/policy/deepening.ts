// A quota reserves no CPU, so leaving the pods what they want may not end their loss. The cut then goes on, in steps that double.

import { doubledMs } from '../../../model/timing/backoff.js';
import type { WaitingPods } from './pressure.js';

// A period of the quota. A shorter window could fall wholly in the part for which YARN is throttled.
const WINDOW_MS = 100;
// Among hundreds of pods, some pod has two bad windows in a row at any time.
const LASTING_WINDOWS = 3;
// A pod that wants less than most of a core loses latency and not work, which is not worth the rest of YARN's CPU.
const LEAST_POD_CORES = 0.75;
// Of what YARN uses. Six steps then reach the floor, within a second of the first harm.
const FIRST_STEP = 0.02;
// Part of the cut is given back this often. Each time that brings the harm back, the next try waits longer.
const EASE = { firstMs: 1000, mostMs: 60_000, kept: 0.75 };

/** One pod's present window, and how many before it did harm. */
interface Tally {
  lostUs: number;
  excessUs: number;
  wantedUs: number;
  windows: number;
}

export interface Deepening {
  /** Taken off what the harmed pods leave. */
  cores: number;
  /** The pods for whose sake. It outlasts their pauses, but is not applied in them. */
  forPods: readonly string[];
  /** The last step down, or else the cut that stood before the last easing. */
  last: { stepCores: number } | { enoughCores: number } | null;
  changedAtMs: number;
  holdMs: number;
  /** In the last window, some pod's harm had lasted. */
  isUnrelieved: boolean;
  window: { spanUs: number; yarnUs: number; pods: ReadonlyMap<string, Tally> };
}

export const NO_DEEPENING: Deepening = {
  cores: 0,
  forPods: [],
  last: null,
  changedAtMs: Number.NEGATIVE_INFINITY,
  holdMs: EASE.firstMs,
  isUnrelieved: false,
  window: { spanUs: 0, yarnUs: 0, pods: new Map() },
};

export interface DeepeningInput {
  atMs: number;
  spanUs: number;
  yarnUs: number | undefined;
  /** The limit that was really in force during the sample. */
  limitCores: number | null;
  /** What the harmed pods leave. */
  leftCores: number;
  floorCores: number;
  nodeCores: number;
  leastLossUs: number;
  pods: WaitingPods;
}

function extend({ window }: Deepening, input: DeepeningInput, limitCores: number): Deepening['window'] {
  const { atMs, spanUs, yarnUs = limitCores * spanUs } = input;
  const pods = new Map<string, Tally>();
  for (const [pod, now] of input.pods) {
    if (!now.claim) continue;
    // The verdict has stood for one window.
    const { lostUs = 0, excessUs = 0, wantedUs = 0, windows = 1 } = window.pods.get(pod) ?? {};
    const more = now.seenAtMs === atMs ? now : { lostUs: 0, excessUs: 0, wantedUs: 0 };
    pods.set(pod, {
      lostUs: lostUs + more.lostUs,
      excessUs: excessUs + more.excessUs,
      wantedUs: wantedUs + more.wantedUs,
      windows,
    });
  }
  return { spanUs: window.spanUs + spanUs, yarnUs: window.yarnUs + yarnUs, pods };
}

function deepen(before: Deepening, usedCores: number, { atMs, leftCores, floorCores }: DeepeningInput): Deepening {
  const { last } = before;
  if (last && 'enoughCores' in last)
    return {
      ...before,
      cores: last.enoughCores,
      last: null,
      changedAtMs: atMs,
      holdMs: doubledMs(before.holdMs, EASE),
    };
  const isRunning = last && atMs - before.changedAtMs < LASTING_WINDOWS * WINDOW_MS;
  const stepCores = isRunning ? 2 * last.stepCores : FIRST_STEP * usedCores;
  // From what YARN uses, since a cut of what it does not use changes nothing.
  const cores = Math.max(
    0,
    Math.min(leftCores - floorCores, Math.max(before.cores, leftCores - usedCores) + stepCores),
  );
  return { ...before, cores, last: { stepCores: Math.min(stepCores, leftCores) }, changedAtMs: atMs };
}

const isEased = ({ last }: Deepening): boolean => last !== null && 'enoughCores' in last;

function ease(before: Deepening, { atMs, nodeCores }: DeepeningInput): Deepening {
  if (before.forPods.length === 0 || atMs - before.changedAtMs < before.holdMs) return before;
  if (before.cores === 0) return withoutCut(before);
  const cores = EASE.kept * before.cores < (FIRST_STEP * nodeCores) / 2 ? 0 : EASE.kept * before.cores;
  const holdMs = isEased(before) ? EASE.firstMs : before.holdMs;
  return { ...before, cores, last: { enoughCores: before.cores }, changedAtMs: atMs, holdMs };
}

const isClaimed = ({ forPods }: Deepening, pods: WaitingPods): boolean => forPods.some((pod) => pods.get(pod)?.claim);

/** What is to be taken off now. */
export const cutOf = (deepening: Deepening, pods: WaitingPods): number =>
  isClaimed(deepening, pods) ? deepening.cores : 0;

const withoutCut = ({ isUnrelieved, window }: Deepening): Deepening => ({ ...NO_DEEPENING, isUnrelieved, window });

/** A cut ends with the last of its pods that is still there, and that a limit has not been found useless for. */
function withoutLeavers(before: Deepening, { atMs, pods }: DeepeningInput): Deepening {
  const forPods = before.forPods.filter((pod) => pods.has(pod) && atMs >= (pods.get(pod)?.excuse?.untilMs ?? atMs));
  if (forPods.length === before.forPods.length) return before;
  return forPods.length > 0 ? { ...before, forPods } : withoutCut(before);
}

export function updateDeepening(last: Deepening, input: DeepeningInput): Deepening {
  const before = withoutLeavers(last, input);
  const { limitCores } = input;
  if (limitCores === null) return ease({ ...before, isUnrelieved: false, window: NO_DEEPENING.window }, input);
  const window = extend(before, input, limitCores);
  if (window.spanUs < WINDOW_MS * 1e3) return { ...before, window };

  const pods = new Map<string, Tally>();
  let isUnrelieved = false;
  const lasting: string[] = [];
  for (const [pod, tally] of window.pods) {
    const windows = tally.excessUs > 0 && tally.lostUs >= input.leastLossUs ? tally.windows + 1 : 0;
    pods.set(pod, { lostUs: 0, excessUs: 0, wantedUs: 0, windows });
    isUnrelieved ||= windows >= LASTING_WINDOWS;
    // Harm that an easing brings back needs no further proof.
    const isProved = windows >= (isEased(before) && before.forPods.includes(pod) ? 1 : LASTING_WINDOWS);
    if (isProved && tally.wantedUs >= LEAST_POD_CORES * window.spanUs) lasting.push(pod);
  }
  const next = { ...before, isUnrelieved, window: { spanUs: 0, yarnUs: 0, pods } };
  if (lasting.length === 0) return ease(next, input);
  if (limitCores <= input.floorCores) return next;
  // Each write refills the quota, so YARN can have used more than it.
  const usedCores = Math.min(limitCores, window.yarnUs / window.spanUs);
  const from = isClaimed(next, input.pods) ? next : withoutCut(next);
  return { ...deepen(from, usedCores, input), forPods: [...new Set([...from.forPods, ...lasting])] };
}

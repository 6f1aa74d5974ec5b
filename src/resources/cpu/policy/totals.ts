import type { PodLoss } from '../../../model/metering.js';
import type { CpuSample, CpuTotals } from '../model.js';
import type { CpuState, CpuStep } from './step.js';

// By then a limit has had several periods in which to work.
const RELIEF_MS = 1000;

export const NO_CPU_TOTALS: CpuTotals = {
  lostSeconds: 0,
  pressureSeconds: 0,
  unrelievedSeconds: 0,
  podsSeconds: 0,
  yarnSeconds: 0,
  siblingSeconds: 0,
  overLimitSeconds: 0,
  starvedSeconds: 0,
  raisedSeconds: 0,
};

/** Sums for counters, which a scrape sees however short an episode was. */
export function addToTotals(
  totals: CpuTotals,
  before: CpuState,
  sample: CpuSample,
  taken: CpuStep,
  acts: boolean,
): CpuTotals {
  const { atMs, spanUs, usage } = sample;
  const { limitCores } = before.planned;
  const isUnrelieved = [...taken.state.affectedPods.values()].some(
    ({ claim, demand }) => claim && atMs - claim.sinceMs >= RELIEF_MS && demand.harmedAtMs === atMs,
  );
  const overUs = acts || limitCores === null ? 0 : Math.max(0, (usage.yarnUs ?? 0) - limitCores * spanUs);
  return {
    lostSeconds: totals.lostSeconds + taken.lostUs / 1e6,
    pressureSeconds: totals.pressureSeconds + (before.pressureSinceMs === null ? 0 : spanUs / 1e6),
    unrelievedSeconds: totals.unrelievedSeconds + (acts && isUnrelieved ? spanUs / 1e6 : 0),
    podsSeconds: totals.podsSeconds + (usage.podsUs ?? 0) / 1e6,
    yarnSeconds: totals.yarnSeconds + (usage.yarnUs ?? 0) / 1e6,
    siblingSeconds: totals.siblingSeconds + (usage.siblingUs ?? 0) / 1e6,
    overLimitSeconds: totals.overLimitSeconds + overUs / 1e6,
    starvedSeconds: totals.starvedSeconds + (before.starvation.isOn ? spanUs / 1e6 : 0),
    raisedSeconds: totals.raisedSeconds + (acts && before.floor.raisedAtMs !== null ? spanUs / 1e6 : 0),
  };
}

/** A pod whose wait was too slight to be judged has lost only what eBPF saw. */
export const cpuLosses = ({ pods }: CpuSample, { state }: CpuStep): PodLoss[] =>
  pods.map(({ pod, behindYarnUs = 0 }) => [pod, (state.affectedPods.get(pod)?.lostUs ?? behindYarnUs) / 1e6]);

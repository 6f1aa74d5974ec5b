// When a sample can be left out, since it could change nothing.

import { isSteady } from '../../../model/offer.js';
import type { CpuSample, Usage } from '../model.js';
import { hostCoresOf } from './host-load.js';
import type { CpuState } from './step.js';

// Of the node: half of the offer's dead band.
const SMALL_CHANGE = 0.05;
// With more than this taken, YARN could begin to starve although nothing else changes.
const MOST_TAKEN = 0.75;

/** No limit stands, and nothing is being timed. */
export function isSettled({ planned, floor, host, starvation, offer, jobEnd, pressureSinceMs }: CpuState): boolean {
  const isFloorKept = floor.debtMs <= 0 && floor.raisedAtMs === null && starvation.levelMs === 0;
  const isUnlimited = planned.limitCores === null && pressureSinceMs === null;
  return isFloorKept && isUnlimited && host.levelMs === 0 && !jobEnd.look && isSteady(offer);
}

/** Whether the pods and the host use about what they did, and leave YARN room. */
export function isAsBefore(
  before: Usage,
  { usage, spanUs, nodeCores }: Pick<CpuSample, 'usage' | 'spanUs' | 'nodeCores'>,
): boolean {
  const { podsUs, yarnUs = 0, nodeUs } = usage;
  if (podsUs === undefined || nodeUs === undefined) return false;
  const podsCores = podsUs / spanUs;
  const hostCores = Math.max(0, nodeUs - podsUs - yarnUs) / spanUs;
  const changes = [podsCores - (before.podsCores ?? 0), hostCores - hostCoresOf({ yarnCores: 0, ...before })];
  return (
    podsCores + hostCores < MOST_TAKEN * nodeCores && changes.every((by) => Math.abs(by) < SMALL_CHANGE * nodeCores)
  );
}

// On v1 a parent's quota cannot be set below a child's. Where koordlet sets the parent's, YARN's is therefore either
// none, or less than the 0.02 cores that koordlet never goes under, by turns that average out at the limit.

export const CLOSED_CORES = 0.01;
export const PULSE_MS = 20;
const MOST_SAVED_US = 100_000;

/** The CPU time that YARN has in hand. It runs while that is positive. */
export function followCredit(creditUs: number, limitCores: number, usedUs: number, spanUs: number): number {
  return Math.min(limitCores * MOST_SAVED_US, creditUs + limitCores * spanUs - usedUs);
}

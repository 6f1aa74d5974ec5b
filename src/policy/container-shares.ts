/**
 * Divides a limit among containers, in proportion to the cores that each has from YARN (Infinity for no quota).
 * Together they never get more than the limit, and none gets more than its own.
 */
export function shareLimit(limitCores: number, ownCores: number[]): number[] {
  const claims = ownCores.map((own) => Math.min(own, limitCores));
  const total = claims.reduce((sum, claim) => sum + claim, 0);
  return total > limitCores ? claims.map((claim) => (claim / total) * limitCores) : claims;
}

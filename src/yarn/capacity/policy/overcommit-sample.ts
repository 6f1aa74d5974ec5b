import { amountsOf, type PlannedCeiling } from '../../../model/ceilings.js';
import type { Pool } from '../../../model/kube.js';
import { MIB } from '../../../model/units.js';
import type { OvercommitSample, UnusedMemory } from '../model.js';

/** As the control thread last reported it. */
export interface MemoryReport {
  node: { totalBytes: number };
  ceilings: { name: string; bytes: number }[];
  usage: { podsUnreclaimableBytes: number | null; yarnUnreclaimableBytes: number };
}

// The others are planned, and leave containers their grace.
const MEASURED_CEILINGS = ['headroom', 'pressure'];

const wholeMb = (bytes: number): number => Math.floor(bytes / MIB);

/**
 * What an operator or Koordinator has granted holds for allocations too. The daemon's own pool is only what the pods
 * leave, which the room has counted.
 */
function grantedBytes(ceilings: readonly PlannedCeiling[], pool: Pool | null, nodeBytes: number): number {
  const granted = ceilings.filter(({ name }) => name !== 'batch' || pool?.source !== 'own');
  const amounts = amountsOf(granted, 'memory', nodeBytes).map(({ amount }) => amount);
  return Math.min(...amounts.filter((amount) => amount < nodeBytes));
}

/** Joins the slow figures with the quick ones. Undefined while either is missing. */
export function overcommitSampleOf(
  unused: UnusedMemory | undefined,
  memory: MemoryReport | null,
  ceilings: readonly PlannedCeiling[],
  pool: Pool | null,
): OvercommitSample | undefined {
  if (!unused || !memory) return undefined;
  const { allocatedMb, unusedMb, obstacle, promisedBytes, limitBytes } = unused;
  const measured = memory.ceilings.filter(({ name }) => MEASURED_CEILINGS.includes(name));
  const limits = [
    { name: 'limit' as const, memoryMb: wholeMb(limitBytes) },
    { name: 'planned' as const, memoryMb: wholeMb(grantedBytes(ceilings, pool, memory.node.totalBytes)) },
  ];
  return {
    allocatedMb,
    unusedMb,
    usedMb: wholeMb(memory.usage.yarnUnreclaimableBytes),
    roomMb: wholeMb(Math.min(...measured.map(({ bytes }) => bytes)) - promisedBytes),
    limits: limits.filter(({ memoryMb }) => Number.isFinite(memoryMb)),
    obstacle,
  };
}

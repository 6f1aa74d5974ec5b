import { setFlagsFromString } from 'node:v8';

const FLAGS = [
  // Loading the daemon would grow the nursery by 15 MiB, for good.
  '--semi-space-growth-factor=1',
  // Under churn, garbage would pile up to four times what is in use before it was collected.
  '--heap-growing-percent=30',
  // Little runs often enough to repay the optimiser, which takes 8 MiB and bursts of CPU that pods would feel.
  '--no-opt',
  // A pause that waits for helper threads lasts as long as the busiest CPU makes it.
  '--no-parallel-scavenge',
];

/**
 * Before the daemon's modules are loaded, and again by each new thread, whose start resets the nursery's flag.
 * Each flag is one that V8 reads anew when it needs it.
 */
export function tuneEngine(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
}

import type { Journal } from '../model/journal.js';
import type { EgressOriginals, NetworkSettings, NetworkStatus } from '../model/network.js';
import type { Hierarchies, Topology } from '../model/topology.js';

export class Egress {
  /** Null while it is off. */
  status: NetworkStatus | null = null;

  constructor(_settings: NetworkSettings | undefined, _hierarchies: Hierarchies, _journal: Journal) {}

  /** One round, which never rejects. `release` undoes what the journal lists. Returns the time until the next. */
  async reconcile(_topology: Topology, _action: 'keep' | 'release' | 'watch'): Promise<number> {
    return 60_000;
  }
}

/** Returns whether it removed anything. */
export async function restoreEgress(_originals: EgressOriginals): Promise<boolean> {
  return false;
}

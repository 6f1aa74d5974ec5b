import type { Config } from '../config/schema.js';
import type { Journal } from '../model/journal.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { type Outcome, ok } from './finding.js';

export async function checkNetwork(
  _h: Hierarchies,
  _t: Topology,
  _config: Config,
  _journal: Journal,
): Promise<Outcome> {
  return ok('off (network.interface is not set)');
}

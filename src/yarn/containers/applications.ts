import { setTimeout as sleep } from 'node:timers/promises';
import type { Application } from '../../model/containers.js';
import type { Hierarchies } from '../../model/topology.js';
import type { ResourceManager } from '../client/resource-manager.js';
import { type ContainerPlaces, measureApplications } from './application-usage.js';
import type { Owners } from './owners.js';

const LISTED = 5;
const NAMING_MS = 700;

/** Says which applications use the most of what the pods are short of. It does nothing until it is asked. */
export class Applications {
  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly owners: Owners,
  ) {}

  /** Without a `manager`, only names that are known already are given. */
  async list(
    places: ContainerPlaces,
    figure: 'cores' | 'unreclaimableBytes' | 'diskBytesPerSecond',
    manager?: ResourceManager,
  ): Promise<Application[]> {
    const all = await measureApplications(this.hierarchies, places);
    const listed = all.sort((a, b) => b[figure] - a[figure]).slice(0, LISTED);
    const named = Promise.all(listed.map(({ id }) => manager && this.owners.ask(id, manager)));
    await Promise.race([named, sleep(NAMING_MS, undefined, { ref: false })]);
    return listed.map((one) => ({ ...one, ...this.owners.get(one.id) }));
  }
}

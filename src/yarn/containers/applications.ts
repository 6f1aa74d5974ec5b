import { setTimeout as sleep } from 'node:timers/promises';
import type { Application } from '../../model/containers.js';
import type { Hierarchies } from '../../model/topology.js';
import type { ResourceManager } from '../client/resource-manager.js';
import { type ContainerPlaces, measureApplications } from './application-usage.js';

const LISTED = 5;
const NAMING_MS = 700;
const RETRY_MS = 30_000;

type Naming = Pick<Application, 'name' | 'user' | 'queue'>;

/** Says which applications use the most of what the pods are short of. It does nothing until it is asked. */
export class Applications {
  /** The RM is asked once for each. */
  private readonly namings = new Map<string, Promise<Naming>>();

  constructor(private readonly hierarchies: Hierarchies) {}

  /** Without a `manager`, only names that are known already are given. */
  async list(
    places: ContainerPlaces,
    figure: 'cores' | 'unreclaimableBytes' | 'diskBytesPerSecond',
    manager?: ResourceManager,
  ): Promise<Application[]> {
    const all = await measureApplications(this.hierarchies, places);
    for (const id of this.namings.keys()) if (!all.some((one) => one.id === id)) this.namings.delete(id);

    const late = sleep(NAMING_MS, {}, { ref: false });
    const named = async (one: Application): Promise<Application> => {
      const naming = this.namings.get(one.id) ?? manager?.readApplication(one.id).catch(() => this.retryLater(one.id));
      if (naming) this.namings.set(one.id, naming);
      return { ...one, ...(await Promise.race([naming, late])) };
    };
    return Promise.all(
      all
        .sort((a, b) => b[figure] - a[figure])
        .slice(0, LISTED)
        .map(named),
    );
  }

  private retryLater(id: string): Naming {
    setTimeout(() => this.namings.delete(id), RETRY_MS).unref();
    return {};
  }
}

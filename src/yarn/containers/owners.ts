import { applicationOf, type Owner } from '../../model/containers.js';
import { monotonicMs } from '../../model/units.js';
import type { ResourceManager } from '../client/resource-manager.js';

// Several times the applications that the largest node sees in `WANTED_MS`.
const REMEMBERED = 2000;
// The ledger's readers look an hour ahead for a name, and the RM forgets finished applications in time.
const WANTED_MS = 1_800_000;
const RETRY_MS = 30_000;

interface Known extends Owner {
  /** What it has used without a queue. */
  weight: number;
  seenAtMs: number;
  askAtMs: number;
  asking?: Promise<void> | undefined;
}

/** Whose each application is. The NodeManager knows the user, and only the RM the queue and the name. */
export class Owners {
  /** The one that was seen longest ago comes first. */
  private readonly known = new Map<string, Known>();
  private readonly news = new Set<string>();

  get(id: string): Owner {
    const { user, queue, name } = this.known.get(id) ?? {};
    return { user, queue, name };
  }

  learn(id: string, { user, queue, name }: Owner): void {
    const known = this.open(id);
    known.user = user ?? known.user;
    known.queue = queue ?? known.queue;
    known.name = name ?? known.name;
  }

  /** For a container that runs. */
  notice(container: string, user: string | undefined): void {
    const id = applicationOf(container);
    if (id && this.known.get(id)?.user === undefined) this.learn(id, { user });
  }

  /** It has used this much more, in any unit that is the same for all. */
  want(id: string, weight: number): void {
    const known = this.open(id);
    known.weight += weight;
    known.seenAtMs = monotonicMs();
    this.known.delete(id);
    this.known.set(id, known);
  }

  /** The unnamed one that has used the most, since a node of a large cluster cannot ask about all. */
  get next(): string | undefined {
    const nowMs = monotonicMs();
    let best: [string, Known] | undefined;
    for (const [id, known] of this.known) {
      const isDue = known.queue === undefined && nowMs >= known.askAtMs && nowMs - known.seenAtMs < WANTED_MS;
      if (isDue && known.weight > (best?.[1].weight ?? -1)) best = [id, known];
    }
    return best?.[0];
  }

  /** Those that the RM has named since the last call. */
  takeNews(): string[] {
    const news = [...this.news];
    this.news.clear();
    return news;
  }

  /** It asks at most once, unless the call fails. */
  async ask(id: string, manager: Pick<ResourceManager, 'readApplication'>): Promise<void> {
    const known = this.open(id);
    if (known.queue !== undefined || monotonicMs() < known.askAtMs) return known.asking;
    known.askAtMs = monotonicMs() + RETRY_MS;
    const learn = (owner: Owner): void => {
      this.learn(id, owner);
      this.news.add(id);
    };
    // One that the RM does not know must not keep the others waiting.
    const putBack = (): void => {
      known.weight = 0;
    };
    known.asking = manager.readApplication(id).then(learn, putBack);
    return known.asking;
  }

  private open(id: string): Known {
    const known = this.known.get(id) ?? { weight: 0, seenAtMs: monotonicMs(), askAtMs: 0 };
    this.known.set(id, known);
    const [oldest] = this.known.keys();
    if (oldest && this.known.size > REMEMBERED) this.known.delete(oldest);
    return known;
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { FIRST_FAULT, parseJson } from '../../http/client.js';
import { codeOf, messageOf } from '../../model/errors.js';
import { backoffMs } from '../../model/timing/backoff.js';
import { type Rate, takeTurn } from '../../model/timing/pacing.js';
import { MIB, monotonicMs } from '../../model/units.js';
import type { KubeApi, Query } from './api.js';
import { ItemStore } from './item-store.js';
import { VERSION_AHEAD } from './refusals.js';

/** Whatever the server's cache holds, however old. */
export const ANY_VERSION = '0';
const PAGE = { limit: '20' };
// An object can be 1.5 MiB.
const MAX_BYTES = { whole: 8 * MIB, page: 32 * MIB };
const LONGEST_LIST = { pages: 500, ms: 300_000 };
// A faster watch is dropped rather than read slowly: a new list catches up, and a backlog never would.
const CHANGES: Rate = { burst: 6000, periodMs: 10 };
// A longer line counts as several changes.
const CHANGE_BYTES = 16_384;
const RETRY = { firstMs: 250, mostMs: 15_000 };
// A watch that lasted this long was no failure, however it ended.
const HEALTHY_MS = 10_000;
// Of one kind, by all nodes together. With the watch that follows each, 5,000 nodes then need 25 s.
const LISTS_A_SECOND = 200;
// A node goes by old news meanwhile, so a wrong count of nodes must not make it wait long.
const LONGEST_SPREAD_MS = 30_000;
const WATCH_S = 300;
// The server has lost nothing by these, so the watch goes on from where it was.
const IN_TRANSIT = /^(E[A-Z_]+|CREDENTIALS|HTTP_(401|429|50[23]))$/;
// A list that is refused like this would be refused for ever with the same version.
const BAD_VERSION = /^HTTP_4(00|10|22)$/;

const Listed = v.looseObject({
  metadata: v.looseObject({ resourceVersion: v.string(), uid: v.optional(v.string(), '') }),
});
const Page = v.object({
  metadata: v.object({ resourceVersion: v.string(), continue: v.optional(v.string()) }),
  items: v.nullish(v.array(Listed), []),
});
const Change = v.variant('type', [
  v.object({ type: v.picklist(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']), object: Listed }),
  v.object({ type: v.literal('ERROR'), object: v.looseObject({ code: v.pipe(v.number(), v.safeInteger()) }) }),
]);

export interface Collection<Item> {
  path: string;
  query: Query;
  /** Keeps only what is needed, which is what bounds the memory. */
  keep(object: unknown): Item;
  /** Its resource may not be installed. */
  isOptional?: true;
}

function understood<Shape extends v.GenericSchema>(path: string, shape: Shape, data: unknown): v.InferOutput<Shape> {
  const result = v.safeParse(shape, data, FIRST_FAULT);
  if (result.success) return result.output;
  throw new Error(`${path}: unexpected reply (${v.getDotPath(result.issues[0]) ?? 'not an object'})`);
}

/** One object that cannot be read must not hide the others. */
function keptOf<Item>({ keep }: Collection<Item>, object: unknown): Item | undefined {
  try {
    return keep(object);
  } catch {
    return undefined;
  }
}

interface Listing<Item> {
  items: ItemStore<Item>;
  version: string;
}

async function listFrom<Item>(
  api: KubeApi,
  collection: Collection<Item>,
  first: Query,
  maxBytes: number,
): Promise<Listing<Item>> {
  const { path, query } = collection;
  const items = new ItemStore<Item>(path);
  const endMs = monotonicMs() + LONGEST_LIST.ms;
  for (let from = first, pages = 0; pages < LONGEST_LIST.pages && monotonicMs() < endMs; pages++) {
    const page = understood(path, Page, await api.list(path, { ...query, ...from }, maxBytes));
    for (const object of page.items) items.put(object.metadata.uid, keptOf(collection, object));
    if (!page.metadata.continue) return { items, version: page.metadata.resourceVersion };
    from = { ...PAGE, continue: page.metadata.continue };
  }
  throw new Error(`${path}: the list takes over ${LONGEST_LIST.pages} pages or ${LONGEST_LIST.ms / 1e3} s`);
}

/**
 * With `notOlderThan`, the server's cache answers. Without it, or for a list that is too large to take whole, the
 * server may have to search etcd, which has no index by node.
 */
export async function listAll<Item>(
  api: KubeApi,
  collection: Collection<Item>,
  notOlderThan?: string,
): Promise<Listing<Item>> {
  try {
    if (notOlderThan !== undefined) {
      // With a limit, older servers would pass it on to etcd.
      const cached = { resourceVersion: notOlderThan, resourceVersionMatch: 'NotOlderThan' };
      return await listFrom(api, collection, cached, MAX_BYTES.whole);
    }
  } catch (error) {
    if (codeOf(error) !== 'TOO_LARGE') throw error;
  }
  return listFrom(api, collection, PAGE, MAX_BYTES.page);
}

/** For a command. The server refuses the first list of a new kind, and any just after its start. */
export const listWhenReady = <Item>(
  api: KubeApi,
  collection: Collection<Item>,
  notOlderThan?: string,
): Promise<Listing<Item>> => api.whenReady(collection.path, () => listAll(api, collection, notOlderThan));

/** A copy of one collection, kept up by list and watch. Through a failure it stays as it last was. */
export class Informer<Item> {
  error: string | null = null;
  relists = 0;
  private kept: ItemStore<Item> | undefined;
  /** The last that was seen. Undefined once the server's cache has proved unable to reach it. */
  private version: string | undefined = ANY_VERSION;
  private needsList = true;

  constructor(
    private readonly api: KubeApi,
    private readonly collection: Collection<Item>,
    private readonly onChange: () => void,
    private readonly countNodes: () => number = () => 1,
  ) {}

  /** Undefined until the first list. */
  get items(): Item[] | undefined {
    return this.kept?.values();
  }

  /** `canWait` is for a start that has an earlier run's state to go by. */
  async run(signal: AbortSignal, canWait = false): Promise<void> {
    const rest = (delayMs: number): Promise<void> => sleep(delayMs, undefined, { signal }).catch(() => {});
    if (canWait) await rest(this.spreadMs * Math.random());
    for (let failures = 0; !signal.aborted; failures++) {
      const startMs = monotonicMs();
      await this.follow().catch((error: unknown) => this.fail(error));
      if (monotonicMs() - startMs >= HEALTHY_MS) failures = 0;
      // Jittered, since a whole fleet loses its server at once, and is told to come back at the same time.
      const [ownMs, askedMs] = [backoffMs(failures, RETRY), this.api.refusals.waitMs(this.collection.path)];
      const spreadMs = Math.max(ownMs, askedMs, this.needsList ? this.spreadMs : 0);
      await rest(Math.max(ownMs / 2, askedMs) + spreadMs * Math.random());
    }
  }

  /** The time over which the fleet's lists are spread. */
  private get spreadMs(): number {
    return Math.min(LONGEST_SPREAD_MS, (1e3 * this.countNodes()) / LISTS_A_SECOND);
  }

  private async follow(): Promise<void> {
    const { path, query } = this.collection;
    if (this.needsList || this.version === undefined) {
      const { items, version } = await listAll(this.api, this.collection, this.version);
      this.needsList = false;
      this.relists += Number(Boolean(this.kept?.size));
      this.kept = items;
      this.version = version;
      this.onChange();
    }
    const timeoutSeconds = String(Math.round(WATCH_S * (1 + Math.random())));
    const from = { resourceVersion: this.version, allowWatchBookmarks: 'true', timeoutSeconds };
    const lines = await this.api.watch(path, { ...query, ...from });
    this.setError(null);
    let restedAtMs: number | null = 0;
    for await (const line of lines) {
      for (let left = line.length; left >= 0; left -= CHANGE_BYTES) {
        restedAtMs = takeTurn(restedAtMs, CHANGES, monotonicMs());
        if (restedAtMs === null) throw new Error(`${path}: it changes faster than it can be followed`);
      }
      this.apply(understood(path, Change, parseJson(line)));
    }
  }

  private apply({ type, object }: v.InferOutput<typeof Change>): void {
    if (type === 'ERROR') throw this.api.refusals.note(this.collection.path, object.code, object);
    this.version = object.metadata.resourceVersion;
    if (type === 'BOOKMARK') return;
    const item = type === 'DELETED' ? undefined : keptOf(this.collection, object);
    if (this.kept?.put(object.metadata.uid, item)) this.onChange();
  }

  private fail(error: unknown): void {
    const code = codeOf(error) ?? '';
    // As after etcd was restored from a backup. The next list is consistent, since the cache could go back in time.
    if (code === VERSION_AHEAD || (this.needsList && BAD_VERSION.test(code))) this.version = undefined;
    if (!IN_TRANSIT.test(code)) this.needsList = true;
    if (code === 'HTTP_404' && this.collection.isOptional) {
      const isNews = this.kept?.size !== 0;
      this.kept = new ItemStore(this.collection.path);
      if (isNews) this.onChange();
      this.setError(null);
    } else if (code !== 'HTTP_410') this.setError(messageOf(error));
  }

  private setError(error: string | null): void {
    if (error === this.error) return;
    this.error = error;
    this.onChange();
  }
}

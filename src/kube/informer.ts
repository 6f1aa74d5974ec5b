import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { codeOf, messageOf } from '../model/errors.js';
import { MIB, monotonicMs } from '../model/units.js';
import { failureOf, type KubeApi, type Query } from './api.js';

const PAGE_ITEMS = '20';
// An object can be 1.5 MiB.
const MAX_BYTES = { whole: 8 * MIB, page: 32 * MIB };
const RETRY_MS = { first: 250, last: 15_000 };
// A watch that lasted this long was no failure, however it ended.
const HEALTHY_MS = 10_000;
const WATCH_S = 300;
// The server has lost nothing by these, so the watch goes on from where it was.
const IN_TRANSIT = /^(E[A-Z_]+|CREDENTIALS|HTTP_(401|429|50[23]))$/;

const Listed = v.looseObject({
  metadata: v.looseObject({ resourceVersion: v.string(), uid: v.optional(v.string(), '') }),
});
const Page = v.object({
  metadata: v.object({ resourceVersion: v.string(), continue: v.optional(v.string()) }),
  items: v.nullish(v.array(Listed), []),
});
const Change = v.variant('type', [
  v.object({ type: v.picklist(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']), object: Listed }),
  v.object({ type: v.literal('ERROR'), object: v.looseObject({ code: v.number() }) }),
]);

export interface Collection<Item> {
  path: string;
  query: Query;
  /** Keeps only what is needed, which is what bounds the memory. */
  keep(object: unknown): Item;
  /** Its resource may not be installed. */
  isOptional?: true;
}

function understood<Shape extends v.GenericSchema>(shape: Shape, data: unknown): v.InferOutput<Shape> {
  const result = v.safeParse(shape, data);
  if (!result.success) throw new Error(`unexpected reply (${v.getDotPath(result.issues[0]) ?? 'not an object'})`);
  return result.output;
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
  /** By uid. */
  items: Map<string, Item>;
  version: string;
}

async function listFrom<Item>(
  api: KubeApi,
  collection: Collection<Item>,
  first: Query,
  maxBytes: number,
): Promise<Listing<Item>> {
  const { path, query } = collection;
  const items = new Map<string, Item>();
  for (let from = first; ; ) {
    const page = understood(Page, await api.list(path, { ...query, ...from, limit: PAGE_ITEMS }, maxBytes));
    for (const object of page.items) {
      const item = keptOf(collection, object);
      if (item !== undefined) items.set(object.metadata.uid, item);
    }
    if (!page.metadata.continue) return { items, version: page.metadata.resourceVersion };
    from = { continue: page.metadata.continue };
  }
}

/** `isFirst` tries the server's cache, which spares etcd, but gives no pages and later on could go back in time. */
export async function listAll<Item>(
  api: KubeApi,
  collection: Collection<Item>,
  isFirst = false,
): Promise<Listing<Item>> {
  try {
    if (isFirst) return await listFrom(api, collection, { resourceVersion: '0' }, MAX_BYTES.whole);
  } catch (error) {
    if (codeOf(error) !== 'TOO_LARGE') throw error;
  }
  return listFrom(api, collection, {}, MAX_BYTES.page);
}

/** A copy of one collection, kept up by list and watch. Through a failure it stays as it last was. */
export class Informer<Item> {
  error: string | null = null;
  relists = 0;
  private byUid: Map<string, Item> | undefined;
  private version: string | undefined;

  constructor(
    private readonly api: KubeApi,
    private readonly collection: Collection<Item>,
    private readonly onChange: () => void,
  ) {}

  /** Undefined until the first list. */
  get items(): Item[] | undefined {
    return this.byUid && [...this.byUid.values()];
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      const startMs = monotonicMs();
      await this.follow().catch((error: unknown) => this.fail(error));
      if (monotonicMs() - startMs >= HEALTHY_MS) failures = 0;
      // Jittered, since a whole fleet loses its server at once.
      const delayMs = Math.min(RETRY_MS.last, RETRY_MS.first * 2 ** failures) * (0.5 + Math.random());
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    }
  }

  private async follow(): Promise<void> {
    const { path, query } = this.collection;
    if (this.version === undefined) {
      const { items, version } = await listAll(this.api, this.collection, this.byUid === undefined);
      this.relists += Number(Boolean(this.byUid?.size));
      [this.byUid, this.version] = [items, version];
      this.onChange();
    }
    const timeoutSeconds = String(Math.round(WATCH_S * (1 + Math.random())));
    const from = { resourceVersion: this.version, allowWatchBookmarks: 'true', timeoutSeconds };
    const lines = await this.api.watch(path, { ...query, ...from });
    this.setError(null);
    for await (const line of lines) {
      const change = understood(Change, JSON.parse(line));
      if (change.type === 'ERROR') throw failureOf(path, change.object.code, change.object);
      const { uid, resourceVersion } = change.object.metadata;
      this.version = resourceVersion;
      if (change.type === 'BOOKMARK') continue;
      const item = change.type === 'DELETED' ? undefined : keptOf(this.collection, change.object);
      if (isDeepStrictEqual(item, this.byUid?.get(uid))) continue;
      if (item === undefined) this.byUid?.delete(uid);
      else this.byUid?.set(uid, item);
      this.onChange();
    }
  }

  private fail(error: unknown): void {
    const code = codeOf(error) ?? '';
    if (!IN_TRANSIT.test(code)) this.version = undefined;
    if (code === 'HTTP_404' && this.collection.isOptional) {
      const isNews = this.byUid?.size !== 0;
      this.byUid = new Map();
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

import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson, type Request, send } from '../../http/client.js';
import { openStream } from '../../http/lines.js';
import { codeOf } from '../../model/errors.js';
import { monotonicMs } from '../../model/units.js';
import { type Credentials, readCredentials } from './credentials.js';
import type { KubeconfigPaths } from './kubeconfig.js';
import { Refusals } from './refusals.js';

const LIST_MS = 30_000;
// A server sends no bookmarks for a kind in which nothing changes, so silence is no fault. A new watch shows if it lives.
const SILENCE_MS = 150_000;
// Someone waits for a command. The server asks for a second at a time while it fills a cache.
const COMMAND_WAITS = { leastMs: 250, inAllMs: 5000 };
const BODY_TYPES = {
  create: 'application/json',
  merge: 'application/merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

export type Query = Record<string, string>;
type Prepared = { url: URL } & Pick<Request, 'headers'> & Pick<Credentials, 'tls' | 'forget'>;

/** The API server. Errors have the code `HTTP_<status>` where it answered. It obeys `Retry-After`. */
export class KubeApi {
  readonly refusals = new Refusals();

  /** `signal` ends reads. */
  constructor(
    private readonly kubeconfig: KubeconfigPaths | undefined,
    private readonly signal?: AbortSignal,
  ) {}

  get(path: string, query: Query = {}): Promise<unknown> {
    return this.call(path, query, { signal: this.signal });
  }

  list(path: string, query: Query, maxBytes: number): Promise<unknown> {
    return this.call(path, query, { signal: this.signal, deadlineMs: LIST_MS, maxBytes });
  }

  write(how: keyof typeof BODY_TYPES, path: string, body: object): Promise<unknown> {
    const query = { fieldManager: 'cotenant', ...(how === 'apply' ? { force: 'true' } : {}) };
    const headers = { 'content-type': BODY_TYPES[how] };
    return this.call(path, query, { method: how === 'create' ? 'POST' : 'PATCH', headers, body: JSON.stringify(body) });
  }

  delete(path: string, query: Query): Promise<unknown> {
    return this.call(path, query, { method: 'DELETE' });
  }

  /** Resolves once the server has accepted it. */
  async watch(path: string, query: Query): Promise<AsyncIterable<string>> {
    const { url, forget, ...request } = await this.prepare(path, { ...query, watch: 'true' }, this.signal);
    const { status, headers, lines } = await openStream(url, { ...request, signal: this.signal }, SILENCE_MS);
    if (status === 200) return lines;
    if (status === 401) forget?.();
    const refuse = (body?: unknown): Error => this.refusals.note(path, status, body, headers['retry-after']);
    // Noted first, since the body may never come.
    const refusal = refuse();
    for await (const line of lines) throw refuse(parseJson(line));
    throw refusal;
  }

  /** For a command, which has no later turn. A 429 means that nothing was done, so a write too may be sent again. */
  async whenReady<Reply>(path: string, request: () => Promise<Reply>): Promise<Reply> {
    const endMs = monotonicMs() + COMMAND_WAITS.inAllMs;
    for (;;) {
      try {
        return await request();
      } catch (error) {
        const waitMs = Math.max(COMMAND_WAITS.leastMs, this.refusals.waitMs(path));
        if (codeOf(error) !== 'HTTP_429' || monotonicMs() + waitMs > endMs) throw error;
        await sleep(waitMs);
      }
    }
  }

  private async call(path: string, query: Query, request: Request): Promise<unknown> {
    const { url, headers, tls, forget } = await this.prepare(path, query, request.signal);
    const reply = await send(url, { ...request, tls, headers: { ...headers, ...request.headers } });
    const { status, body } = reply;
    if (status >= 200 && status < 300) return parseJson(body);
    if (status === 401) forget?.();
    throw this.refusals.note(path, status, parseJson(body), reply.headers['retry-after']);
  }

  private async prepare(path: string, query: Query, signal: AbortSignal | undefined): Promise<Prepared> {
    this.refusals.check(path);
    const { server, token, basic, impersonation, tls, forget } = await readCredentials(this.kubeconfig, signal);
    const url = new URL(`${server.replace(/\/+$/, '')}${path}?${new URLSearchParams(query)}`);
    // As in kubectl, a token or a password is never sent in the clear.
    const authorization = url.protocol === 'https:' && (token ? `Bearer ${token}` : basic && `Basic ${basic}`);
    const own = { accept: 'application/json', 'user-agent': 'cotenant', ...(authorization ? { authorization } : {}) };
    return { url, tls, forget, headers: { ...own, ...impersonation } };
  }
}

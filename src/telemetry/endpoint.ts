import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Socket } from 'node:net';
import { setImmediate as yieldToNode } from 'node:timers/promises';
import { messageOf } from '../model/errors.js';
import type { Metrics } from './metrics.js';
import type { Status } from './views.js';

const TIMEOUT_MS = 5000;
const MAX_CONNECTIONS = 64;
// On one connection, where they can be sent without waiting for the answers. The last answer tells a client to close it.
const MAX_REQUESTS = 16;

export interface Observed {
  /** Undefined while the daemon is starting. */
  status(): Status | undefined;
}

type Answer = [code: number, body: string, type?: string];

/** Scrapes that are read together share one rendering, so that no number of them keeps the main thread from its work. */
function sharedScrape(daemon: Observed, metrics: Metrics): () => Promise<Answer> {
  let next: Promise<Answer> | undefined;
  const render = async (): Promise<Answer> => {
    await yieldToNode();
    next = undefined;
    const status = daemon.status();
    return status ? [200, await metrics.render(status), metrics.contentType] : [503, 'starting\n'];
  };
  return () => (next ??= render());
}

async function answer(path: string, daemon: Observed, scrape: () => Promise<Answer>): Promise<Answer> {
  if (path === '/metrics') return scrape();
  const status = daemon.status();
  const state = status?.ready ? 'ok' : status ? 'the control loop has stalled' : 'starting';
  if (path === '/healthz') return [status?.ready === false ? 503 : 200, `${state}\n`];
  if (path === '/readyz') return [status?.ready ? 200 : 503, `${state}\n`];
  return [404, 'try /metrics, /healthz or /readyz\n'];
}

/** Slow clients must not keep out a liveness probe, so the oldest connection goes, and not the newest. */
function makeRoomForNewcomers(server: Server): void {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    const [oldest] = sockets;
    if (oldest && sockets.size > MAX_CONNECTIONS) sockets.delete(oldest.destroy());
  });
}

/** The read-only HTTP port. */
export async function serveEndpoint(
  address: { host: string | undefined; port: number },
  daemon: Observed,
  metrics: Metrics,
): Promise<Server> {
  const limits = { headersTimeout: TIMEOUT_MS, requestTimeout: TIMEOUT_MS, connectionsCheckingInterval: TIMEOUT_MS };
  const scrape = sharedScrape(daemon, metrics);
  const server = createServer(limits, (request, response) => {
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.writeHead(405, { allow: 'GET, HEAD' }).end();
      return;
    }
    void answer(request.url?.split('?')[0] ?? '', daemon, scrape)
      .catch((error: unknown): Answer => [500, `${messageOf(error)}\n`])
      .then(([code, body, type = 'text/plain']) => response.writeHead(code, { 'content-type': type }).end(body));
  });
  server.maxRequestsPerSocket = MAX_REQUESTS;
  // Node would queue a refusal for each further one, without limit.
  server.on('dropRequest', (_, socket) => socket.destroy());
  makeRoomForNewcomers(server);
  server.timeout = TIMEOUT_MS;
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    throw new Error(`${messageOf(error)}; set another address in the key "listen"`);
  }
  // A connection that cannot be accepted is only that client's loss.
  return server.on('error', () => {});
}

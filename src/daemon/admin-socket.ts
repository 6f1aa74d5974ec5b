import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { json } from 'node:stream/consumers';
import * as v from 'valibot';
import { send } from '../http/client.js';
import { codeOf, messageOf } from '../model/errors.js';
import { MODES, type Mode } from '../model/plan.js';
import type { Status } from '../model/status.js';
import type { Hold } from '../model/steering.js';
import { RUN_DIR } from '../state/node-lock.js';
import { StoredHold } from '../state/stored-hold.js';

// Both ends of the root-only socket through which commands reach a running daemon.

const SOCKET = `${RUN_DIR}/admin.sock`;

export interface Administered {
  status(): Status | undefined;
  setMode(mode: Mode): void;
  setHold(hold: Hold | null): Promise<void>;
}

export type Order = { path: `/mode/${Mode}`; body?: never } | { path: '/hold'; body: Hold | null };

async function answer(daemon: Administered, request: IncomingMessage): Promise<[code: number, body?: unknown]> {
  const route = `${request.method} ${request.url}`;
  const mode = MODES.find((name) => route === `POST /mode/${name}`);
  if (!mode && route !== 'POST /hold' && route !== 'GET /status') return [404];
  if (!daemon.status()) return [503];
  if (mode) daemon.setMode(mode);
  if (route === 'POST /hold') await daemon.setHold(v.parse(v.nullable(StoredHold), await json(request)));
  return [200, daemon.status()];
}

/** The caller holds the node's lock, so a socket that is already there is a dead daemon's. */
export async function serveAdmin(daemon: Administered): Promise<Server> {
  const server = createServer(async (request, response) => {
    const [code, body] = await answer(daemon, request).catch((error: unknown) => [500, messageOf(error)] as const);
    response.writeHead(code).end(JSON.stringify(body));
  });
  rmSync(SOCKET, { force: true });
  await once(server.listen(SOCKET), 'listening');
  chmodSync(SOCKET, 0o600);
  return server;
}

/** Asks for the status, after the order if there is one. */
export async function askDaemon(order?: Order): Promise<Status> {
  const url = new URL(order?.path ?? '/status', 'http://cotenant');
  try {
    const reply = await send(url, {
      socketPath: SOCKET,
      method: order ? 'POST' : 'GET',
      body: JSON.stringify(order?.body),
    });
    if (reply.status === 503) throw new Error('the daemon is still starting');
    if (reply.status === 500) throw new Error(`nothing was changed: ${JSON.parse(reply.body)}`);
    if (reply.status !== 200) throw new Error(`the daemon answered ${reply.status}`);
    return JSON.parse(reply.body);
  } catch (error) {
    if (codeOf(error) === 'EACCES') throw new Error('only root may talk to the daemon');
    if (['ENOENT', 'ECONNREFUSED'].includes(codeOf(error) ?? '')) throw new Error('the daemon is not running');
    throw error;
  }
}

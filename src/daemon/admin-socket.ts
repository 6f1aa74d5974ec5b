import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { send } from '../http/client.js';
import { codeOf } from '../model/errors.js';
import { MODES, type Mode } from '../model/plan.js';
import type { Status } from '../model/status.js';
import { RUN_DIR } from '../state/node-lock.js';

// Both ends of the root-only socket through which commands reach a running daemon.

const SOCKET = `${RUN_DIR}/admin.sock`;

export interface Administered {
  status(): Status | undefined;
  setMode(mode: Mode): void;
}

/** The caller holds the node's lock, so a socket that is already there is a dead daemon's. */
export async function serveAdmin(daemon: Administered): Promise<Server> {
  const server = createServer((request, response) => {
    const route = `${request.method} ${request.url}`;
    const mode = MODES.find((name) => route === `POST /mode/${name}`);
    if (mode) daemon.setMode(mode);
    const status = daemon.status();
    if (!mode && route !== 'GET /status') response.writeHead(404).end();
    else response.writeHead(status ? 200 : 503).end(JSON.stringify(status));
  });
  rmSync(SOCKET, { force: true });
  await once(server.listen(SOCKET), 'listening');
  chmodSync(SOCKET, 0o600);
  return server;
}

/** Asks for the status, after switching the mode if one is given. */
export async function askDaemon(mode?: Mode): Promise<Status> {
  const url = new URL(mode ? `/mode/${mode}` : '/status', 'http://cotenant');
  try {
    const reply = await send(url, { socketPath: SOCKET, method: mode ? 'POST' : 'GET' });
    if (reply.status === 503) throw new Error('the daemon is still starting');
    if (reply.status !== 200) throw new Error(`the daemon answered ${reply.status}`);
    return JSON.parse(reply.body);
  } catch (error) {
    if (codeOf(error) === 'EACCES') throw new Error('only root may talk to the daemon');
    if (['ENOENT', 'ECONNREFUSED'].includes(codeOf(error) ?? '')) throw new Error('the daemon is not running');
    throw error;
  }
}

// Models of the two servers, which only count what they are asked and answer at once.
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { fault } from '../../../dist/model/errors.js';
import { HadoopRest } from '../../../dist/yarn/rest.js';
import { nowMs } from './clock.js';

export const RESOURCE_MANAGERS = ['http://rm1', 'http://rm2'];
const FULL = { memory: 131_072, vCores: 32 };

export class Servers {
  /** Calls in each second, by kind. */
  calls = { reads: [], resizes: [], apiReads: [], apiWrites: [] };
  /** Null in the middle of a failover. */
  active = RESOURCE_MANAGERS[0];
  isApiUp = true;
  sizes = new Map();
  #watches = new Set();

  constructor(nodes) {
    this.nodes = nodes;
    const servers = this;
    HadoopRest.prototype.get = async function (path, shape) {
      return v.parse(shape, servers.#read(this.baseUrl, path));
    };
    HadoopRest.prototype.post = async (path, { resource }) => {
      this.#count('resizes');
      this.sizes.set(path.split('/').at(-2), resource);
    };
  }

  /** `onWrite` is given each patch of a Node. */
  api(onWrite) {
    const enter = (kind) => {
      if (!this.isApiUp) throw fault('ECONNREFUSED', 'refused');
      this.#count(kind);
    };
    return {
      list: async () => enter('apiReads') ?? { metadata: { resourceVersion: '1' } },
      watch: async (_, { timeoutSeconds }) => enter('apiReads') ?? this.#watch(timeoutSeconds),
      write: async (how, _, body) => enter('apiWrites') ?? (how === 'merge' && onWrite(body)),
    };
  }

  /** As after a restart of the server, which has forgotten the versions that they were at. */
  expireWatches() {
    this.isApiUp = false;
    for (const end of this.#watches) end(JSON.stringify({ type: 'ERROR', object: { code: 410 } }));
  }

  async *#watch(timeoutSeconds) {
    let end;
    const last = await new Promise((resolve) => {
      end = resolve;
      this.#watches.add(end);
      void sleep(timeoutSeconds * 1e3).then(resolve);
    });
    this.#watches.delete(end);
    if (last) yield last;
  }

  #count(kind) {
    const second = Math.floor(nowMs() / 1e3);
    this.calls[kind][second] = (this.calls[kind][second] ?? 0) + 1;
  }

  #read(url, path) {
    if (path === '/ws/v1/node/info') return { nodeInfo: { id: new URL(url).host } };
    // The one that is not active is asked too, but it has nothing else to do.
    if (url === this.active) this.#count('reads');
    if (path.endsWith('/info')) return { clusterInfo: { haState: url === this.active ? 'ACTIVE' : 'STANDBY' } };
    if (url !== this.active) throw fault('ECONNREFUSED', 'refused');
    if (path.endsWith('/metrics')) return { clusterMetrics: { activeNodes: this.nodes } };
    if (path.includes('resource-types')) throw fault('HTTP_404', 'no such key');
    if (path.startsWith('/conf')) return { property: { value: path.endsWith('-mb') ? '1024' : '1' } };
    const id = path.split('/').at(-1);
    const totalResource = this.sizes.get(id) ?? FULL;
    // With a backlog, containers fill whatever is offered.
    const used = { usedMemoryMB: totalResource.memory, usedVirtualCores: totalResource.vCores };
    return { node: { id, state: 'RUNNING', totalResource, ...used, availMemoryMB: 0, availableVirtualCores: 0 } };
  }
}

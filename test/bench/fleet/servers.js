// Models of the two servers, which only count what they are asked and answer at once.
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { Refusals } from '../../../dist/kube/client/refusals.js';
import { fault } from '../../../dist/model/errors.js';
import { HadoopRest } from '../../../dist/yarn/client/rest.js';
import { nowMs } from './clock.js';

// Addresses that are reserved for examples: they need no look-up, are not local, and are never called.
export const RESOURCE_MANAGERS = ['http://203.0.113.1', 'http://203.0.113.2'];
const CONTAINER = { memoryMb: 4096, lastsMs: 300_000 };
const VCORES = 32;

/** With a backlog, containers fill whatever is offered. */
function fill(node) {
  node.containers = Math.max(node.containers, Math.floor(node.total.memory / CONTAINER.memoryMb));
  return node;
}

function reportOf({ id, total, containers }) {
  const usedMemoryMB = containers * CONTAINER.memoryMb;
  const memory = { usedMemoryMB, availMemoryMB: total.memory - usedMemoryMB };
  const vcores = { usedVirtualCores: containers, availableVirtualCores: total.vCores - containers };
  return { id, state: 'RUNNING', totalResource: total, numContainers: containers, ...memory, ...vcores };
}

export class Servers {
  /** Calls in each second, by kind. */
  calls = { reads: [], lists: [], resizes: [], apiReads: [], apiWrites: [] };
  /** Null in the middle of a failover. */
  active = RESOURCE_MANAGERS[0];
  isApiUp = true;
  #watches = new Set();

  /** The nodes take turns at having each of `sizesMb`. */
  constructor(count, { sizesMb = [131_072], maximumMb = 8192 } = {}) {
    this.ids = Array.from({ length: count }, (_, index) => `node-${index}:8041`);
    const nodeOf = (id, fullMb) => fill({ id, fullMb, total: { memory: fullMb, vCores: VCORES }, containers: 0 });
    this.nodes = new Map(this.ids.map((id, index) => [id, nodeOf(id, sizesMb[index % sizesMb.length])]));
    this.totalMb = [...this.nodes.values()].reduce((sum, { fullMb }) => sum + fullMb, 0);
    this.bounds = { 'minimum-allocation-mb': 1024, 'maximum-allocation-mb': maximumMb, 'maximum-allocation-vcores': 4 };
    const servers = this;
    HadoopRest.prototype.get = async function (path, shape) {
      return v.parse(shape, servers.#read(this.baseUrl, path));
    };
    HadoopRest.prototype.post = async (path, { resource }) => {
      this.#count('resizes');
      const node = this.nodes.get(path.split('/').at(-2));
      this.totalMb += resource.memory - node.total.memory;
      fill(Object.assign(node, { total: resource }));
    };
  }

  /** Lets a node's containers run for a short while. Returns whether one ended. */
  work(id, forMs, random) {
    const node = this.nodes.get(id);
    const ended = Math.floor((node.containers * forMs) / CONTAINER.lastsMs + random());
    node.containers -= ended;
    fill(node);
    return ended > 0;
  }

  /** `onWrite` is given each patch of a Node. */
  api(onWrite) {
    const enter = (kind) => {
      if (!this.isApiUp) throw fault('ECONNREFUSED', 'refused');
      this.#count(kind);
    };
    return {
      refusals: new Refusals(),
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
    const isList = path.includes('/nodes?');
    if (url === this.active) this.#count(isList ? 'lists' : 'reads');
    if (path.endsWith('/info')) return { clusterInfo: { haState: url === this.active ? 'ACTIVE' : 'STANDBY' } };
    if (url !== this.active) throw fault('ECONNREFUSED', 'refused');
    if (path.endsWith('/metrics')) return { clusterMetrics: { activeNodes: this.nodes.size, totalMB: this.totalMb } };
    if (path.includes('resource-types')) throw fault('HTTP_404', 'no such key');
    if (path.startsWith('/conf')) return { property: { value: String(this.bounds[path.split('.').at(-1)] ?? 1) } };
    if (isList) return { nodes: { node: Array.from(this.nodes.values(), reportOf) } };
    return { node: reportOf(this.nodes.get(path.split('/').at(-1))) };
  }
}

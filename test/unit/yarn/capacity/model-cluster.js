// Model nodes that share one RM, and see each other only in its list.
import { listEveryMsOf } from '../../../../dist/yarn/capacity/policy/call-pace.js';
import { randomFrom } from '../../../rigs/models/simulation.js';
import { BOUNDS, size, YarnNode } from './model-capacity.js';

export const BUSY = 0.001;

export class ModelCluster {
  nodes = [];
  atMs = 0;
  lists = 0;
  #rounds = new Map();
  #joined = 0;

  /** `sizes` are in megabytes, and the seed gives the nodes their names. */
  constructor(sizes, { seed = 1, maximumMb = 8192 } = {}) {
    Object.assign(this, { seed, maximumMb, random: randomFrom(seed) });
    for (const memoryMb of sizes) this.join(memoryMb);
    this.count();
  }

  join(memoryMb) {
    const bounds = { ...BOUNDS, maximum: size(4, this.maximumMb) };
    const id = `host-${this.#joined++}.dc${this.seed}:8041`;
    const node = new YarnNode({ id, capacity: size(16, memoryMb), bounds });
    node.random = this.random;
    node.listPeers = () => {
      this.lists++;
      return this.nodes.map(({ peer }) => peer);
    };
    this.nodes.push(node);
    return node;
  }

  remove(node) {
    this.nodes = this.nodes.filter((one) => one !== node);
  }

  /** Each node reads the cluster's metrics. */
  count() {
    const { length: nodes } = this.nodes;
    const meanMb = Math.round(this.nodes.reduce((sum, { total }) => sum + total.memoryMb, 0) / nodes);
    for (const node of this.nodes) {
      node.cluster = { nodes, meanMb: Math.max(meanMb, node.cluster.meanMb), listEveryMs: listEveryMsOf(nodes, 100) };
    }
  }

  /** From now on its metrics answer, with the sum of all sizes as it is at this moment. */
  showLoad() {
    const load = {
      totalMb: this.nodes.reduce((sum, { total }) => sum + total.memoryMb, 0),
      availableMb: 0,
      pendingMb: 0,
    };
    for (const node of this.nodes) node.load = load;
  }

  /** The RM takes any request that it would take if no node had shrunk. */
  get takesLargestRequest() {
    const mostOf = (key) => this.nodes.reduce((most, node) => Math.max(most, node[key].memoryMb), 0);
    return mostOf('total') >= Math.min(this.maximumMb, mostOf('capacity'));
  }

  /** Those that have their own largest request. */
  get large() {
    return this.nodes.filter(({ total, floor }) => total.memoryMb >= floor.largestRequest.memoryMb);
  }

  wish(cpuShare) {
    for (const node of this.nodes) node.wish({ cpuShare });
    return this;
  }

  /** Takes a node as far as its next call. Returns whether its round has ended. */
  advance(node) {
    node.atMs = this.atMs;
    if (!this.#rounds.has(node)) this.#rounds.set(node, node.calls());
    return this.#rounds.get(node).next().done && this.#rounds.delete(node);
  }

  /** A round of every node in lock step, so that all read before any writes. `each` is called between the steps. */
  race(afterMs = 2000, each = () => {}) {
    this.atMs += afterMs;
    for (let left = this.nodes; left.length > 0; each()) left = left.filter((node) => !this.advance(node));
    return this;
  }

  run(forMs, everyMs, each) {
    for (let spentMs = 0; spentMs < forMs; spentMs += everyMs) this.race(everyMs, each);
    return this;
  }
}

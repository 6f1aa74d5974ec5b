// A model of one node at the RM, around the real capacity plan.

import { relevantPeers } from '../../../../dist/yarn/capacity/policy/largest-request.js';
import { floorOf } from '../../../../dist/yarn/capacity/policy/minimum-offer.js';
import { INITIAL_CAPACITY_STATE, planCapacity } from '../../../../dist/yarn/capacity/policy/step.js';
import { inEvictionOrder } from '../../../../dist/yarn/containers/policy/victims.js';
import { EVICTION } from '../../resources/memory/model-node.js';

export const FAR = 2_147_483_647;
export const size = (vcores, memoryMb) => ({ vcores, memoryMb });
export const FULL = size(16, 65_536);
export const BOUNDS = { minimum: size(1, 1024), maximum: size(4, 8192) };
export const CALM = { offerShare: 1, admission: 'open', preempt: [], killed: [], pressure: null, excessBytes: 0 };
const sumOf = (containers, key) => containers.reduce((sum, one) => sum + one[key], 0);

export class YarnNode {
  state = INITIAL_CAPACITY_STATE;
  atMs = 0;
  random = () => 0.5;
  containers = [];
  /** What the rest of the daemon wants. */
  wishes = { cpuShare: 1, memory: CALM, placesNothing: false, starvation: null };
  planned = { memoryMb: Infinity, awaitedMb: 0 };
  cluster = { nodes: 1, meanMb: 0, listEveryMs: 0 };
  /** Every node, or null for a call that fails. */
  listPeers = () => [];
  load = null;
  canPreempt = true;
  /** Each as a trace has it. */
  steps = [];
  events = [];
  /** The containers that the RM took. */
  preempted = [];
  #started = 0;

  constructor({
    id = 'node:8041',
    capacity = FULL,
    bounds = BOUNDS,
    minimumOffer = {},
    mode,
    eviction,
    overcommit,
  } = {}) {
    Object.assign(this, { id, capacity, total: capacity, minimum: bounds.minimum });
    this.floor = floorOf(bounds, capacity, { stated: {}, minimumOffer });
    this.isFloorStated = { vcores: 'vcores' in minimumOffer, memoryMb: 'memoryMb' in minimumOffer };
    const settings = { eviction: { ...EVICTION, starved: true, ...eviction }, ...(overcommit && { overcommit }) };
    this.context = { settings, permissions: { mode: mode ?? 'enforce' } };
  }

  get used() {
    return size(sumOf(this.containers, 'vcores'), sumOf(this.containers, 'memoryMb'));
  }

  /** As the RM lists it. */
  get peer() {
    return { id: this.id, totalMb: this.total.memoryMb, usedMb: this.used.memoryMb };
  }

  /** Their ids are c1, c2 and so on. */
  start(count, memoryMb, traits) {
    for (let index = 0; index < count; index++) {
      const startTime = ++this.#started;
      const plain = { vcores: 1, unreclaimableBytes: 2 ** 20, isMaster: false, isOpportunistic: false };
      this.containers.push({ id: `c${startTime}`, startTime, memoryMb, ...plain, ...traits });
    }
    return this;
  }

  end(...ids) {
    this.containers = this.containers.filter(({ id }) => !ids.includes(id));
    return this;
  }

  wish(wishes) {
    Object.assign(this.wishes, wishes);
    return this;
  }

  sample() {
    const { id, atMs, total, used, canPreempt, capacity, floor, minimum, isFloorStated, cluster, planned } = this;
    const running = this.containers.map((one) => one.id);
    const node = { id, total, used, containers: running.length, canPreempt };
    const facts = { atMs, node, capacity, floor, minimum, isFloorStated, cluster, planned, running };
    return { ...facts, random: this.random(), ...this.wishes };
  }

  fetch(need) {
    if (need === 'load') return this.load;
    if (need === 'containers') return inEvictionOrder(this.containers);
    const all = this.listPeers();
    return all && relevantPeers(all, this.id, this.floor.largestRequest.memoryMb);
  }

  /** Pauses before each call to a server, so that a test can let other nodes come in between. */
  *calls() {
    const [sample, { state: checkpoint, context }] = [this.sample(), this];
    let step = planCapacity(checkpoint, sample, context);
    const missing = () => step.needs.find((one) => sample[one] === undefined);
    for (let need = missing(); need; need = missing()) {
      yield;
      sample[need] = this.fetch(need);
      step = planCapacity(checkpoint, sample, context);
    }
    const { decision } = step;
    this.steps.push({ type: 'step', resource: 'capacity', sample, context, checkpoint, isInForce: true, decision });
    for (const call of decision.calls) {
      yield;
      this.#resize(call);
    }
    this.state = step.state;
    this.lastStep = step;
    this.events.push(...step.events);
  }

  /** Returns the decision. */
  round(afterMs = 250) {
    this.atMs += afterMs;
    Array.from(this.calls());
    return this.steps.at(-1).decision;
  }

  /** Returns the decision of the first round that makes no call. */
  settle() {
    for (let rounds = 0; rounds < 10; rounds++) {
      const decision = this.round();
      if (decision.calls.length === 0) return decision;
    }
    throw new Error(`the calls do not end: ${JSON.stringify(this.steps.slice(-3).map((one) => one.decision.calls))}`);
  }

  #resize({ size: to, timeoutMs }) {
    if (to.vcores === this.total.vcores && to.memoryMb === this.total.memoryMb) return;
    this.total = to;
    for (const { id } of timeoutMs === 0 ? inEvictionOrder(this.containers) : []) {
      if (this.used.memoryMb <= to.memoryMb && this.used.vcores <= to.vcores) return;
      this.end(id).preempted.push(id);
    }
  }
}

/** Puts it among nodes that never change, each given as its total or as `{ totalMb, usedMb }`. */
export function withNeighbours(node, ...others) {
  node.others = others.map((other, index) => ({
    id: `other-${index}:8041`,
    ...(typeof other === 'number' ? { totalMb: other, usedMb: 0 } : other),
  }));
  node.cluster = { nodes: others.length + 1, meanMb: node.capacity.memoryMb, listEveryMs: 0 };
  node.listPeers = () => [node.peer, ...node.others];
  return node;
}

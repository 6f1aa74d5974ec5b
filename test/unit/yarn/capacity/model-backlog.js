// A model node with a backlog, second by second, around the real peaks and capacity plan.
import { newsOf } from '../../../../dist/yarn/capacity/policy/overcommit.js';
import { sumUp, updatePeaks } from '../../../../dist/yarn/capacity/policy/peaks.js';
import { randomFrom } from '../../../rigs/models/simulation.js';
import { size, YarnNode } from './model-capacity.js';

const MIB = 2 ** 20;
const SECOND_MS = 1000;
// The slowest that the ledger and the control thread have.
const READING_MS = 30_000;
const REPORT_MS = 3000;
// Two heartbeats.
const EXIT_MS = 2000;

export class BackloggedNode extends YarnNode {
  /** The part of its allocation that a container uses, once it has started. */
  useOf = () => 0.4;
  lifeMs = () => Infinity;
  hasBacklog = true;
  turnMs = 2000;
  /** They replace the sample's own. */
  facts = {};
  /** The most that containers have really held, and the sum of their seconds. */
  mostUsedMb = 0;
  work = 0;
  placed = 0;
  #peaks = new Map();
  #exiting = [];
  #roundAtMs = 0;

  constructor({ sizeMb = 65_536, containerMb = 2048, ceiling = 1.5, traits, ...options } = {}) {
    super({ capacity: size(Math.ceil(sizeMb / 4096), sizeMb), overcommit: ceiling > 1 && ceiling, ...options });
    Object.assign(this, { containerMb, traits, roomMb: sizeMb, random: randomFrom(1) });
    this.planned = { memoryMb: sizeMb, awaitedMb: 0 };
  }

  get status() {
    return this.lastStep.overcommit;
  }

  get resizes() {
    return this.steps.flatMap(({ decision }) => decision.calls);
  }

  /** From the present use to the whole allocation. */
  growOver(forMs) {
    const [fromMs, before] = [this.atMs, this.useOf];
    this.useOf = (one) => before(one) + (1 - before(one)) * Math.min(1, (this.atMs - fromMs) / forMs);
    return this;
  }

  run(forMs) {
    for (const endMs = this.atMs + forMs; this.atMs < endMs; ) this.#second();
    return this;
  }

  #place() {
    this.end(...this.containers.filter(({ endMs }) => endMs <= this.atMs).map(({ id }) => id));
    const fits = () =>
      this.used.memoryMb + this.containerMb <= this.total.memoryMb &&
      (!this.traits?.vcores || this.used.vcores + this.traits.vcores <= this.total.vcores);
    for (; this.hasBacklog && fits(); this.placed++) {
      const life = { bornMs: this.atMs, endMs: this.atMs + this.lifeMs(), draw: this.random() };
      this.start(1, this.containerMb, { ...life, ...this.traits });
    }
  }

  #second() {
    this.atMs += SECOND_MS;
    this.#place();
    this.#exiting = this.#exiting.filter(({ goneAtMs }) => goneAtMs >= this.atMs);
    const all = [...this.containers, ...this.#exiting];
    for (const one of all) {
      one.allocation = { memoryMb: one.memoryMb };
      one.unreclaimableBytes = one.memoryMb * MIB * this.useOf(one) * Math.min(1, (this.atMs - one.bornMs) / 20_000);
    }
    const usedMb = all.reduce((sum, one) => sum + one.unreclaimableBytes / MIB, 0);
    this.mostUsedMb = Math.max(this.mostUsedMb, usedMb);
    this.work += this.containers.length;
    if (this.atMs % READING_MS === 0) this.#peaks = updatePeaks(this.#peaks, all, this.atMs);
    if (this.atMs % REPORT_MS === 0) {
      const figures = { ...sumUp(this.#peaks, all), usedMb, roomMb: this.roomMb };
      this.wish({ overcommit: { ...figures, limits: [], obstacle: null, ...this.facts } });
    }
    const isShort = newsOf(this.state.overcommit, this.wishes.overcommit, this.atMs) === 'short';
    if (!isShort && this.atMs < this.#roundAtMs) return;
    this.#roundAtMs = this.atMs + this.turnMs;
    const { preempt } = this.round(0);
    const victims = all.filter(({ id }) => preempt.includes(id));
    this.#exiting.push(...victims.map((one) => ({ ...one, goneAtMs: this.atMs + EXIT_MS })));
  }
}

import { setImmediate as yieldToNode } from 'node:timers/promises';
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { CpuKeeper } from '../cgroup/cpu-keeper.js';
import { MemoryEvents } from '../cgroup/memory-events.js';
import { openSensor, Sampler } from '../cgroup/sampler.js';
import { system } from '../kernel/addon.js';
import { Waiter } from '../kernel/waiter.js';
import type { Event } from '../model/events.js';
import type { Plan } from '../model/plan.js';
import type { Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { INITIAL_STATE, step } from '../policy/plan.js';
import type { ControlSetup, FromControl, ToControl } from './control-messages.js';

const STREAM_MS = 20;
const REPORT_MS = 500;
// A pod is made in one hierarchy after another, and some readers can only open once it is in theirs.
const REFOLLOW_MS = 2000;

/** Samples, plans and writes. It never touches the network, the disk or the log. */
export class ControlLoop {
  private readonly waiter = new Waiter();
  private readonly nap = new Int32Array(new SharedArrayBuffer(4));
  private readonly sampler: Sampler;
  private readonly keeper: CpuKeeper;
  private readonly memoryEvents: MemoryEvents;
  private state = INITIAL_STATE;
  private events: Event[] = [];
  private acts: boolean;
  private stopped = false;
  private lowPriority = false;
  private refollow: { atMs: number; topology: Topology } | undefined;
  private reportAtMs = 0;
  private readonly totals = { lostSeconds: 0, pressureSeconds: 0 };

  constructor(
    private readonly setup: ControlSetup,
    private readonly port: MessagePort,
  ) {
    const { hierarchies, doorbellFd } = setup;
    const emit = (event: Event): number => this.events.push(event);
    this.acts = setup.acts;
    this.sampler = new Sampler(
      hierarchies,
      openSensor(hierarchies, setup.topology, this.waiter, setup.sensor),
      monotonicMs(),
    );
    this.memoryEvents = new MemoryEvents(hierarchies.memory, this.waiter, emit);
    this.keeper = new CpuKeeper(hierarchies.cpu, setup.inherited, {
      emit,
      journal: (originals) => this.post({ type: 'journal', originals }),
      rescan: () => this.post({ type: 'rescan' }),
    });
    this.waiter.add(doorbellFd, 'readable', () => system().eventFdRead(doorbellFd));
    this.follow(setup.topology);
  }

  async run(): Promise<void> {
    const { pace } = this.sampler.sensor;
    let wasWoken = false;
    while (!this.stopped) {
      const atMs = monotonicMs();
      const isRoutineDue = atMs >= this.reportAtMs;
      if (isRoutineDue) this.reportAtMs = atMs + REPORT_MS;
      this.tick(atMs, isRoutineDue);
      // The garbage collector's tasks run on the event loop.
      if (isRoutineDue) await yieldToNode();
      const isAlert = this.state.pressureSinceMs !== null;
      // The first wake-up is answered at once. A stream of them must not make the daemon a load itself.
      const leastMs = wasWoken ? STREAM_MS : pace.leastMs;
      Atomics.wait(this.nap, 0, 0, Math.max(0, atMs + leastMs - monotonicMs()));
      wasWoken = this.waiter.wait(atMs + (isAlert ? pace.alertMs : pace.restMs) - monotonicMs());
      this.readMessages();
    }
    for (const part of [this.keeper, this.memoryEvents, this.sampler, this.waiter]) part.close();
  }

  private tick(atMs: number, isRoutineDue: boolean): void {
    const sample = this.sampler.sample(atMs, new Set(this.state.suspects.keys()));
    sample.yarnQuotaCores = this.keeper.givenCores;
    const isInForce = this.acts && this.keeper.presentCores !== null;
    const { state, plan, events, lostUs } = step(this.state, sample, this.setup.settings, isInForce);
    this.keeper.apply(this.acts ? plan.cpu : null, atMs);

    this.totals.lostSeconds += lostUs / 1e6;
    if (this.state.pressureSinceMs !== null) this.totals.pressureSeconds += sample.spanUs / 1e6;
    this.state = state;
    this.events.unshift(...events);
    if (this.keeper.hasLowPriority !== this.lowPriority) {
      this.lowPriority = !this.lowPriority;
      this.events.push({ type: 'priority_changed', resource: 'cpu', low: this.lowPriority });
    }
    this.memoryEvents.report(atMs);
    if (this.events.length > 0 || isRoutineDue) this.report(plan, sample.nodeCores, atMs);
    if (this.refollow && atMs >= this.refollow.atMs) {
      this.sampler.follow(this.refollow.topology);
      this.memoryEvents.follow(this.refollow.topology);
      this.refollow = undefined;
    }
  }

  private report(plan: Plan, nodeCores: number, atMs: number): void {
    const { keeper } = this;
    const actual = { quotaCores: keeper.presentCores, contested: keeper.isContested(atMs) };
    const cpu = { ...plan.cpu, nodeCores, usage: this.state.usage, ...actual, ...this.totals };
    const status = { sensor: this.sampler.sensor.status, cpu, offerShare: plan.offerShare };
    this.post({ type: 'report', status, events: this.events });
    this.events = [];
  }

  private readMessages(): void {
    for (let next = receiveMessageOnPort(this.port); next; next = receiveMessageOnPort(this.port)) {
      const message: ToControl = next.message;
      if (message.type === 'topology') this.follow(message.topology);
      else if (message.type === 'journalled') this.keeper.confirm(message.originals);
      else if (message.type === 'acts') this.acts = message.acts;
      else this.stopped = true;
    }
  }

  private follow(topology: Topology): void {
    const nowMs = monotonicMs();
    this.sampler.follow(topology);
    this.memoryEvents.follow(topology);
    this.keeper.follow(topology.yarn, nowMs);
    this.refollow = { atMs: this.refollow?.atMs ?? nowMs + REFOLLOW_MS, topology };
  }

  private post(message: FromControl): void {
    this.port.postMessage(message);
  }
}

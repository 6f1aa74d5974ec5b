import { writeSync } from 'node:fs';
import { setImmediate as yieldToNode } from 'node:timers/promises';
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { system } from '../kernel/addon.js';
import { type Cause, Waiter } from '../kernel/waiter.js';
import type { Event } from '../model/events.js';
import { isUnderPressure } from '../model/status.js';
import type { Steering } from '../model/steering.js';
import type { Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import type { Powers } from '../policy/eviction.js';
import { takeTurn } from '../policy/pacing.js';
import type { ControlSetup, FromControl, Originals, ToControl } from './control-messages.js';
import { CpuControl } from './cpu-control.js';
import { DiskControl } from './disk-control.js';
import { Heartbeat } from './heartbeat.js';
import { MemoryControl } from './memory-control.js';
import { Recorder, type Taken } from './recorder.js';

// The first wake-ups are answered at once. A stream of them must not make the daemon a load itself.
const STREAM = { burst: 4, periodMs: 20 };
// Just under whole samples at the slowest pace, so that a report needs no wake-up of its own.
const REPORT_MS = { stirred: 450, calm: 1400 };
const CALM_AFTER_MS = 10_000;
// A pod is made in one hierarchy after another, and some readers can only open once it is in theirs.
const REFOLLOW_MS = 2000;
// A part that is this near to its time goes with another's, which saves a wake-up.
const NEARLY = 0.8;
const EPISODIC = new Set<Event['type']>(['pressure_started', 'pressure_ended', 'cache_reclaimed']);

/** Paces the parts that sample, plan and write. It never touches the network, the disk or the log. */
export class ControlLoop {
  private readonly waiter = new Waiter();
  private readonly nap = new Int32Array(new SharedArrayBuffer(4));
  private readonly cpu: CpuControl;
  private readonly memory: MemoryControl;
  private readonly disk: DiskControl;
  private readonly tickedAtMs = { cpu: 0, memory: 0, disk: 0 };
  private readonly recorder: Recorder | undefined;
  private readonly heartbeat: Heartbeat;
  private events: Event[] = [];
  private powers: Powers;
  private steering: Steering;
  private stopped = false;
  private refollow: { atMs: number; topology: Topology } | undefined;
  private reportAtMs = 0;
  private stirredAtMs = monotonicMs();
  private reportedNews = '';

  constructor(
    setup: ControlSetup,
    private readonly port: MessagePort,
  ) {
    const { hierarchies, doorbellFd } = setup;
    const emit = (event: Event): number => this.events.push(event);
    const journal = (originals: Originals): void => this.post({ type: 'journal', originals });
    const record = (taken: Taken): void => this.recorder?.note(taken);
    this.recorder = setup.records ? new Recorder() : undefined;
    this.heartbeat = new Heartbeat(setup.pulses, 'control');
    this.powers = setup.powers;
    this.steering = setup.steering;
    this.cpu = new CpuControl(setup, this.waiter, {
      emit,
      record,
      journal: (cgroups) => journal({ cgroups }),
      rescan: () => this.post({ type: 'rescan' }),
    });
    this.memory = new MemoryControl(hierarchies, setup.memory, this.waiter, {
      emit,
      record,
      journal: (memory) => journal({ memory }),
      survey: (pod) => this.post({ type: 'survey', pod }),
    });
    this.disk = new DiskControl(hierarchies, setup.disk, { emit, record, journal: (disks) => journal({ disks }) });
    this.waiter.add(doorbellFd, 'readable', () => system().eventFdRead(doorbellFd));
    this.follow(setup.topology);
  }

  async run(): Promise<void> {
    try {
      await this.loop();
    } catch (error) {
      this.letGo();
      throw error;
    }
    // So that a trace has its last steps.
    this.report(monotonicMs());
    for (const part of [this.cpu, this.memory, this.disk, this.waiter]) part.close();
  }

  /** Through descriptors that are open already, and without the main thread. */
  private letGo(): void {
    for (const part of [this.cpu, this.memory, this.disk]) {
      try {
        part.lift(monotonicMs());
      } catch {
        // The others still have to let go. What is left is in the journal, for the restore that follows.
      }
    }
  }

  private async loop(): Promise<void> {
    let cause: Cause | undefined;
    let [deafUntilMs, restedAtMs] = [0, 0];
    while (!this.stopped) {
      const atMs = monotonicMs();
      if (this.heartbeat.beat(atMs)) this.endProcess();
      const wasSampled = this.tick(atMs, cause);
      const next = cause && takeTurn(restedAtMs, STREAM, atMs);
      restedAtMs = next ?? restedAtMs;
      if (wasSampled) deafUntilMs = atMs + (next === null ? STREAM.periodMs : this.cpu.leastSpacingMs);
      const isRoutineDue = atMs >= this.reportAtMs;
      if (this.events.length > 0) this.stirredAtMs = atMs;
      if (isRoutineDue)
        this.reportAtMs = atMs + REPORT_MS[atMs - this.stirredAtMs < CALM_AFTER_MS ? 'stirred' : 'calm'];
      if (isRoutineDue || this.events.length > 0 || this.memory.news !== this.reportedNews) this.report(atMs);
      // The garbage collector's tasks run on the event loop.
      if (isRoutineDue) await yieldToNode();

      const dueAtMs = Math.min(
        ...(['cpu', 'memory', 'disk'] as const).map((part) => this.tickedAtMs[part] + this[part].paceMs),
      );
      do cause = this.waiter.wait(dueAtMs - monotonicMs());
      while (cause === 'cpu' && this.cpu.isAtFloor && monotonicMs() < dueAtMs);
      const napMs = cause ? Math.min(deafUntilMs, dueAtMs) - monotonicMs() : 0;
      if (napMs > 0) Atomics.wait(this.nap, 0, 0, napMs);
      this.readMessages();
    }
  }

  /** No other way out works without the main thread, and no other way to the log. */
  private endProcess(): void {
    try {
      this.letGo();
      writeSync(2, 'cotenant: the main thread hangs\n');
    } finally {
      process.kill(process.pid, 'SIGKILL');
    }
  }

  /** Returns whether the CPU was sampled. It comes first, since its reaction is measured in milliseconds. */
  private tick(atMs: number, cause: Cause | undefined): boolean {
    const { cpu, memory, disk, tickedAtMs, steering } = this;
    const acts = this.powers.mode !== 'observe';
    const takesTurn = (part: keyof typeof tickedAtMs, isUrgent: boolean): boolean => {
      const isDue = isUrgent || atMs - tickedAtMs[part] >= NEARLY * this[part].paceMs;
      if (isDue) tickedAtMs[part] = atMs;
      return isDue;
    };
    const wasLifted = memory.liftsThrottle;
    const isCpusTurn = takesTurn('cpu', cause !== undefined);
    if (isCpusTurn) cpu.tick(atMs, acts, wasLifted, steering);
    if (takesTurn('memory', cause === 'other')) memory.tick(monotonicMs(), this.powers, steering);
    if (memory.liftsThrottle !== wasLifted) tickedAtMs.cpu = 0;
    if (takesTurn('disk', false)) disk.tick(monotonicMs(), acts, steering);
    if (this.refollow && atMs >= this.refollow.atMs) {
      for (const part of [cpu, memory, disk]) part.follow(this.refollow.topology);
      this.refollow = undefined;
    }
    return isCpusTurn;
  }

  private report(atMs: number): void {
    const cpu = this.cpu.status(atMs);
    if (!cpu) return;
    const status = { ...cpu, memory: this.memory.status, disk: this.disk.status };
    if (isUnderPressure(status) || this.events.some(({ type }) => EPISODIC.has(type))) this.recorder?.trigger(atMs);
    this.post({ type: 'report', status, events: this.events, recorded: this.recorder?.take(atMs) });
    this.events = [];
    this.reportedNews = this.memory.news;
  }

  private readMessages(): void {
    for (let next = receiveMessageOnPort(this.port); next; next = receiveMessageOnPort(this.port)) {
      const message: ToControl = next.message;
      if (message.type !== 'containers') [this.stirredAtMs, this.reportAtMs] = [monotonicMs(), 0];
      if (message.type === 'topology') this.follow(message.topology);
      else if (message.type === 'journalled') this.confirm(message.originals);
      else if (message.type === 'powers') this.powers = message.powers;
      else if (message.type === 'steering') this.steering = message.steering;
      else if (message.type === 'containers') this.memory.learn(message.facts);
      else if (message.type === 'survey') this.memory.addSurvey(message.pod, message.survey);
      else this.stopped = true;
    }
  }

  private confirm({ cgroups, memory, disks }: Originals): void {
    if (cgroups) this.cpu.confirm(cgroups);
    if (memory) this.memory.confirm(memory);
    if (disks) this.disk.confirm(disks);
  }

  private follow(topology: Topology): void {
    for (const part of [this.cpu, this.memory, this.disk]) part.follow(topology);
    this.refollow = { atMs: this.refollow?.atMs ?? monotonicMs() + REFOLLOW_MS, topology };
  }

  private post(message: FromControl): void {
    this.port.postMessage(message);
  }
}

import { writeSync } from 'node:fs';
import { setImmediate as yieldToNode } from 'node:timers/promises';
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { system } from '../../kernel/addon.js';
import { type Cause, Epoll } from '../../kernel/epoll.js';
import type { ControlLimits } from '../../model/ceilings.js';
import type { Observed } from '../../model/containers.js';
import { describeSampleFailure } from '../../model/interfaces/view.js';
import type { Permissions } from '../../model/mode.js';
import { takeTurn } from '../../model/timing/pacing.js';
import type { Topology } from '../../model/topology.js';
import { monotonicMs, roundTo } from '../../model/units.js';
import { RESOURCES, type ResourceEvent } from '../../resources/index.js';
import type { Driver, DriverHost, Resource, ResourceTypes } from '../../resources/resource.js';
import { type RecordedStep, Recorder } from '../../trace/recorder.js';
import { Heartbeat } from './heartbeat.js';
import { type ControlSetup, type FromControl, isRoutine, type ToControl } from './messages.js';
import { Runner } from './runner.js';
import { WriteFailures } from './write-failures.js';

// The first wake-ups are answered at once. A stream of them must not make the daemon a load itself.
const STREAM = { burst: 4, periodMs: 20 };
// Just under whole samples at the slowest pace, so that a report needs no wake-up of its own.
const REPORT_MS = { episode: 450, stirred: 1400, rest: 2900 };
// A pod is made in one hierarchy after another, and some readers can only open once it is in theirs.
const REOPEN_MS = 2000;
// A part that is this near to its time goes with another's, which saves a wake-up.
const NEARLY = 0.8;
const EPISODIC = new Set<string>(['pressure_started', 'pressure_ended', 'cache_reclaimed']);

/** Paces the resources' runners. It never touches the network, the disk or the log. */
export class ControlLoop {
  private readonly epoll = new Epoll();
  private readonly nap = new Int32Array(new SharedArrayBuffer(4));
  private readonly runners: Runner[];
  private readonly recorder: Recorder | undefined;
  private readonly heartbeat: Heartbeat;
  private readonly writeFailures = new WriteFailures();
  private events: ResourceEvent[] = [];
  private permissions: Permissions;
  private controlLimits: ControlLimits;
  private stopped = false;
  private reopen: { atMs: number; topology: Topology } | undefined;
  private routineAtMs = Number.NEGATIVE_INFINITY;
  /** By then every runner has taken a step since the last message, which a second report shows. */
  private answerAtMs = Number.POSITIVE_INFINITY;
  /** Some runner has seen a change since the last routine report. */
  private isStirred = false;
  private reportedKey = '';

  constructor(
    setup: ControlSetup,
    private readonly port: MessagePort,
  ) {
    this.recorder = setup.records ? new Recorder() : undefined;
    this.heartbeat = new Heartbeat(setup.heartbeats, 'control');
    this.permissions = setup.permissions;
    this.controlLimits = setup.controlLimits;
    this.runners = RESOURCES.map((resource) => this.open(resource, setup));
    this.epoll.add(setup.wakeFd, 'readable', () => system().eventFdRead(setup.wakeFd));
    this.setTopology(setup.topology);
  }

  async run(): Promise<void> {
    try {
      await this.loop();
    } catch (error) {
      this.failSafe();
      throw error;
    }
    // This report gives a trace its last steps.
    this.report(monotonicMs());
    for (const { driver } of this.runners) driver.close();
    this.epoll.close();
  }

  private open(resource: Resource<ResourceTypes>, setup: ControlSetup): Runner {
    const { hierarchies, topology, config } = setup;
    const emit = (given: { type: string }): void => {
      const event = given as ResourceEvent;
      if (event.type === 'write_failed') this.writeFailures.note(resource.name, event, monotonicMs());
      this.events.push(event);
    };
    const settings = resource.settings(config);
    const host: DriverHost<ResourceTypes> = {
      hierarchies,
      topology,
      config,
      emit,
      epoll: this.epoll,
      inherited: setup.inherited[resource.name] ?? [],
      journal: (originals) => this.post({ type: 'journal', resource: resource.name, originals }),
      rescan: () => this.post({ type: 'rescan' }),
      scanMemory: (request) => this.post({ type: 'scan', request }),
    };
    const record = (step: RecordedStep): void => this.recorder?.note(step);
    return new Runner(resource, resource.open(host, settings), settings, { emit, record });
  }

  /** It works through descriptors that are open already, and without the main thread. */
  private failSafe(): void {
    for (const { driver } of this.runners) {
      try {
        driver.failSafe(monotonicMs(), true);
      } catch {
        // The others still have to let go. What is left is in the journal, for the restore that follows.
      }
    }
  }

  private async loop(): Promise<void> {
    let cause: Cause | undefined;
    let deafUntilMs = 0;
    let restedAtMs = 0;
    while (!this.stopped) {
      const atMs = monotonicMs();
      if (this.heartbeat.beat(atMs)) this.endProcess();
      const isRoutineDue = atMs - this.routineAtMs >= this.reportMs || atMs >= this.answerAtMs;
      if (atMs >= this.answerAtMs) this.answerAtMs = Number.POSITIVE_INFINITY;
      const spacingMs = this.tick(atMs, cause, isRoutineDue);
      const next = cause && takeTurn(restedAtMs, STREAM, atMs);
      restedAtMs = next ?? restedAtMs;
      if (spacingMs !== undefined) deafUntilMs = atMs + (next === null ? STREAM.periodMs : spacingMs);

      if (isRoutineDue) this.routineAtMs = atMs;
      if (isRoutineDue || this.events.length > 0 || this.changeKey !== this.reportedKey) this.report(atMs);
      // The garbage collector's tasks run on the event loop.
      if (isRoutineDue) await yieldToNode();

      const dueAtMs = Math.min(...this.runners.map(({ tickedAtMs, driver }) => tickedAtMs + driver.paceMs));
      do cause = this.epoll.wait(dueAtMs - monotonicMs());
      while (cause && !this.wakesFor(cause) && monotonicMs() < dueAtMs);
      const napMs = cause ? Math.min(deafUntilMs, dueAtMs) - monotonicMs() : 0;
      if (napMs > 0) Atomics.wait(this.nap, 0, 0, napMs);
      this.readMessages();
    }
  }

  private wakesFor(cause: Cause): boolean {
    return this.runners.some(({ driver }) => driver.wakesFor?.(cause));
  }

  private get reportMs(): number {
    if (this.runners.some(({ driver }) => driver.isEpisode)) return REPORT_MS.episode;
    return this.isStirred ? REPORT_MS.stirred : REPORT_MS.rest;
  }

  private get changeKey(): string {
    return this.runners.map(({ driver }) => driver.changeKey).join();
  }

  /** Without the main thread there is no other way out, and no other way to the log. */
  private endProcess(): void {
    try {
      this.failSafe();
      writeSync(2, 'cotenant: the main thread hangs\n');
    } finally {
      process.kill(process.pid, 'SIGKILL');
    }
  }

  /** Returns the spacing that the drivers which were sampled ask for, if any does. */
  private tick(atMs: number, cause: Cause | undefined, isRoutineDue: boolean): number | undefined {
    let spacingMs: number | undefined;
    if (isRoutineDue) this.isStirred = false;
    for (const runner of this.runners) {
      const { driver } = runner;
      const isWoken = cause !== undefined && driver.wakesFor?.(cause) === true;
      if (!isWoken && atMs - runner.tickedAtMs < NEARLY * driver.paceMs) {
        // It would otherwise miss the step that each routine report calls for.
        runner.isStale ||= isRoutineDue;
        continue;
      }
      runner.tickedAtMs = atMs;
      const mayRest = !isWoken && !isRoutineDue;
      const wasStale = runner.isStale;
      // Each sample carries this time into a trace, where nanoseconds would only take room.
      if (!runner.tick(roundTo(monotonicMs(), 3), this.permissions, this.controlLimits, mayRest)) continue;
      this.isStirred ||= !isRoutineDue && !wasStale;
      spacingMs ??= driver.leastSpacingMs;
    }
    if (this.reopen && atMs >= this.reopen.atMs) {
      for (const runner of this.runners) runner.setTopology(this.reopen.topology, atMs);
      this.reopen = undefined;
    }
    return spacingMs;
  }

  private report(atMs: number): void {
    const { runners, events } = this;
    const parts = runners.map(({ driver, failure }) => driver.status(atMs, failure));
    if (parts.includes(undefined)) return;
    const failures = runners.flatMap(({ resource: { name }, failure }) =>
      failure === null ? [] : { part: name, error: describeSampleFailure(name, failure) },
    );
    failures.push(...this.writeFailures.lasting(atMs));
    if (runners.some(({ driver }) => driver.isEpisode) || events.some(({ type }) => EPISODIC.has(type)))
      this.recorder?.trigger(atMs);
    this.post({
      type: 'report',
      status: Object.assign({ failures }, ...parts),
      events,
      losses: Object.fromEntries(runners.map((runner) => [runner.resource.name, runner.takeLosses()])),
      recorded: this.recorder?.take(atMs),
    });
    this.events = [];
    this.reportedKey = this.changeKey;
  }

  private readMessages(): void {
    for (let next = receiveMessageOnPort(this.port); next; next = receiveMessageOnPort(this.port)) {
      const message: ToControl = next.message;
      // A scan's answer comes several times a second in a shortage.
      if (!isRoutine(message) && message.type !== 'input') {
        this.routineAtMs = Number.NEGATIVE_INFINITY;
        this.answerAtMs = monotonicMs() + REPORT_MS.episode;
      }
      if (message.type === 'topology') this.setTopology(message.topology);
      else if (message.type === 'journalled') this.driverOf(message.resource)?.confirm(message.originals);
      else if (message.type === 'input') this.driverOf(message.resource)?.receive?.(message.input);
      else if (message.type === 'permissions') this.setPermissions(message.permissions);
      else if (message.type === 'observed') this.observe(message.observed);
      else if (message.type === 'controlLimits') this.controlLimits = message.controlLimits;
      else if (message.type === 'record') this.recorder?.trigger(monotonicMs());
      else this.stopped = true;
    }
  }

  private setPermissions(permissions: Permissions): void {
    this.permissions = permissions;
    if (permissions.mode !== 'observe') this.observe(undefined);
  }

  private observe(observed: Observed | undefined): void {
    for (const { driver } of this.runners) driver.observe(this.permissions.mode === 'observe' ? observed : undefined);
  }

  private driverOf(name: string): Driver<ResourceTypes> | undefined {
    return this.runners.find(({ resource }) => resource.name === name)?.driver;
  }

  private setTopology(topology: Topology): void {
    for (const runner of this.runners) runner.setTopology(topology, monotonicMs());
    this.reopen = { atMs: this.reopen?.atMs ?? monotonicMs() + REOPEN_MS, topology };
  }

  private post(message: FromControl): void {
    this.port.postMessage(message);
  }
}

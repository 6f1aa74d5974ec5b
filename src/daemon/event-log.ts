import type { PodIndex } from '../ceilings/policy/pod-index.js';
import type { Config } from '../config/schema.js';
import type { Application } from '../model/containers.js';
import type { Mode } from '../model/mode.js';
import type { Log } from '../telemetry/log.js';
import type { DaemonEvent, Status } from '../telemetry/views.js';
import type { Recorded } from '../trace/model.js';
import { TraceWriter } from '../trace/writer.js';
import type { CapacityRecord } from '../yarn/capacity/model.js';
import { EvictionRoutes } from './eviction-routes.js';
import { namePods, podsInEvent } from './pod-names.js';

const RECENT_EVENTS = 20;

export interface EventLogParts {
  config: Config;
  log: Log;
  onEvent(event: DaemonEvent): void;
  onTraceError(error: string | null): void;
}

/** Gives each event to all that show it: the log, the metrics, `status` and the trace. */
export class EventLog {
  private events: Status['events'] = [];
  private readonly traces: TraceWriter;
  private readonly routes = new EvictionRoutes();

  constructor(
    private readonly parts: EventLogParts,
    private readonly modeNow: () => Mode,
    listApplications: () => Promise<Application[]>,
    private readonly containerIds: () => readonly string[],
  ) {
    this.traces = new TraceWriter(parts.config, parts.onTraceError, listApplications);
  }

  get status(): Pick<Status, 'events' | 'trace'> {
    return { trace: this.traces.file, events: this.events };
  }

  /** What came with a report of the control thread. */
  receive(events: DaemonEvent[], recorded: Recorded | undefined, podIndex: PodIndex): void {
    this.traces.noteContainers(this.containerIds());
    if (recorded) this.traces.record(recorded, podIndex);
    namePods(events.flatMap(podsInEvent), podIndex);
    for (const event of events) this.emit(event);
    if (recorded?.isLast) void this.traces.end();
    this.parts.log.tick();
  }

  recordCapacity(step: CapacityRecord): void {
    this.traces.recordCapacity(step);
  }

  emit(given: DaemonEvent): void {
    const event = given.type === 'container_evicted' ? this.routes.once(given) : given;
    if (!event) return;
    // A `reacted` event only times the change of limit before it, which is kept.
    if (event.type !== 'reacted') {
      this.events = [...this.events.slice(1 - RECENT_EVENTS), { time: new Date().toISOString(), ...event }];
      this.traces.event(event);
    }
    this.parts.log.event(event, this.modeNow());
    this.parts.onEvent(event);
  }

  close(): Promise<void> {
    this.parts.log.flush();
    return this.traces.end();
  }
}

import type { Config } from '../config/schema.js';
import type { Application } from '../model/containers.js';
import type { Event } from '../model/events.js';
import type { Mode } from '../model/plan.js';
import type { Status } from '../model/status.js';
import type { Recorded } from '../model/trace.js';
import type { PodRoster } from '../policy/pod-roster.js';
import type { Log } from '../telemetry/log.js';
import { nameEvent } from './pod-names.js';
import { TraceKeeper } from './trace-keeper.js';

const RECENT_EVENTS = 20;

export interface ChronicleParts {
  config: Config;
  log: Log;
  onEvent(event: Event): void;
}

/** Gives each event to all that show it: the log, the metrics, `status` and the trace. */
export class Chronicle {
  private events: Status['events'] = [];
  private readonly traces: TraceKeeper;

  constructor(
    private readonly parts: ChronicleParts,
    private readonly modeNow: () => Mode,
    listApplications: () => Promise<Application[]>,
  ) {
    this.traces = new TraceKeeper(parts.config, parts.log, listApplications);
  }

  get status(): Pick<Status, 'events' | 'trace'> {
    return { trace: this.traces.file, events: this.events };
  }

  /** What came with a report of the control thread. */
  receive(events: Event[], recorded: Recorded | undefined, roster: PodRoster): void {
    if (recorded) this.traces.record(recorded, roster);
    for (const event of events) this.emit(nameEvent(event, roster));
    if (recorded?.isLast) void this.traces.end();
  }

  emit(event: Event): void {
    // It only times the change of limit that it follows.
    if (event.type !== 'reacted') {
      this.events = [...this.events.slice(1 - RECENT_EVENTS), { time: new Date().toISOString(), ...event }];
      this.traces.event(event);
    }
    this.parts.log.event(event, this.modeNow());
    this.parts.onEvent(event);
  }

  close(): Promise<void> {
    return this.traces.end();
  }
}

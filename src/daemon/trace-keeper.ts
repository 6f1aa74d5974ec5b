import { hostname } from 'node:os';
import type { Config } from '../config/schema.js';
import { policySections } from '../config/variation.js';
import { VERSION } from '../host/version.js';
import type { Application } from '../model/containers.js';
import { codeOf, messageOf } from '../model/errors.js';
import type { Event } from '../model/events.js';
import { type Recorded, STATE_VERSION, TRACE_VERSION, type TraceRecord } from '../model/trace.js';
import { MIB, monotonicMs, parseBytes } from '../model/units.js';
import { fullNameOf, type PodRoster } from '../policy/pod-roster.js';
import { TraceFolder, tracesIn } from '../state/trace-folder.js';
import { lineOf } from '../state/trace-format.js';
import type { Log } from '../telemetry/log.js';

const WRITE_AFTER_MS = 1000;
const APPLICATIONS_MS = 30_000;
// A disk that hangs must not fill the daemon's memory.
const MOST_WAITING_BYTES = 8 * MIB;

/** Writes what the recorder hands over, with what only the main thread knows: names, events and applications. */
export class TraceKeeper {
  /** The newest trace. */
  file: string | null = null;
  private readonly folder: TraceFolder;
  private readonly named = new Set<string>();
  private lines: string[] = [];
  private isOpen = false;
  private timer: NodeJS.Timeout | undefined;
  private queue = Promise.resolve();
  private waitingBytes = 0;
  private applicationsAtMs = 0;

  constructor(
    private readonly config: Config,
    private readonly log: Log,
    private readonly listApplications: () => Promise<Application[]>,
  ) {
    this.folder = new TraceFolder(tracesIn(config.stateDir), parseBytes(config.traces.maxSize));
  }

  record({ isFirst, steps }: Recorded, { byCgroup }: PodRoster): void {
    if (isFirst) this.begin();
    const names: Record<string, string> = {};
    for (const { pod: path } of steps.flatMap(({ sample }): { pod: string }[] => sample.pods)) {
      const pod = this.named.has(path) ? undefined : byCgroup.get(path);
      if (!pod) continue;
      names[path] = fullNameOf(pod);
      this.named.add(path);
    }
    if (Object.keys(names).length > 0) this.add({ type: 'names', pods: names });
    for (const step of steps) this.add(step);
    // `status` names the file from now on.
    if (isFirst) this.flush();
    if (monotonicMs() < this.applicationsAtMs) return;
    this.applicationsAtMs = monotonicMs() + APPLICATIONS_MS;
    this.listApplications().then(
      (applications) => this.add({ type: 'applications', atMs: monotonicMs(), applications }),
      () => {},
    );
  }

  event(event: Event): void {
    this.add({ type: 'event', atMs: monotonicMs(), event });
  }

  /** Resolves once the trace is written. */
  end(): Promise<void> {
    this.flush();
    this.isOpen = false;
    return this.queue;
  }

  private begin(): void {
    void this.end();
    const [time, config] = [new Date(), policySections(this.config)];
    this.enqueue(async () => {
      this.file = await this.folder.begin(time);
    });
    const versions = { version: TRACE_VERSION, stateVersion: STATE_VERSION, release: VERSION };
    this.lines = [lineOf({ type: 'header', ...versions, host: hostname(), epochMs: +time - monotonicMs(), config })];
    [this.isOpen, this.applicationsAtMs] = [true, 0];
    this.named.clear();
  }

  private add(record: TraceRecord): void {
    if (!this.isOpen) return;
    this.lines.push(lineOf(record));
    this.timer ??= setTimeout(() => this.flush(), WRITE_AFTER_MS);
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const text = this.lines.splice(0).join('');
    if (this.waitingBytes > MOST_WAITING_BYTES) this.isOpen = false;
    if (!this.isOpen || text === '') return;
    this.waitingBytes += text.length;
    this.enqueue(() =>
      this.folder.append(text).finally(() => {
        this.waitingBytes -= text.length;
      }),
    );
  }

  private enqueue(action: () => Promise<void>): void {
    const warn = (error: unknown): void =>
      this.log.notify('traces', 'warn', `traces cannot be written: ${codeOf(error) ?? messageOf(error)}`);
    this.queue = this.queue.then(action).catch(warn);
  }
}

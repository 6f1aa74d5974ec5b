import { hostname } from 'node:os';
import { gzipSync } from 'node:zlib';
import { fullNameOf, type PodIndex } from '../ceilings/policy/pod-index.js';
import type { Config } from '../config/schema.js';
import { VERSION } from '../host/version.js';
import type { Application } from '../model/containers.js';
import { codeOf, messageOf } from '../model/errors.js';
import { Queue } from '../model/timing/queue.js';
import { MIB, monotonicMs, parseBytes } from '../model/units.js';
import type { DaemonEvent } from '../telemetry/views.js';
import { Compressor } from './compression.js';
import { ContentsBuilder } from './contents.js';
import { TraceDirectory, tracesIn } from './directory.js';
import { lineOf } from './format.js';
import { podsIn, type Recorded, STATE_VERSION, type StepOf, TRACE_VERSION, type TraceRecord } from './model.js';
import { RunningApplications } from './running.js';
import { policySections } from './variation.js';

const WRITE_AFTER_MS = 1000;
const APPLICATIONS_MS = 30_000;
// A disk that hangs must not fill the daemon's memory.
const MOST_WAITING_BYTES = 8 * MIB;
const MOST_EARLIER_STEPS = 16;

interface OpenTrace {
  epochMs: number;
  compressor: Compressor;
  contents: ContentsBuilder;
}

/** Writes what the recorder hands over, with what only the main thread knows: names, events and applications. */
export class TraceWriter {
  /** The newest trace. */
  file: string | null = null;
  private readonly directory: TraceDirectory;
  private readonly named = new Set<string>();
  private lines: string[] = [];
  private earlier: StepOf<'capacity'>[] = [];
  private open: OpenTrace | undefined;
  private readonly running = new RunningApplications();
  private timer: NodeJS.Timeout | undefined;
  private readonly queue = new Queue();
  private waitingBytes = 0;
  private applicationsAtMs = 0;

  constructor(
    private readonly config: Config,
    /** Null means that traces are written again. */
    private readonly onError: (error: string | null) => void,
    private readonly listApplications: () => Promise<Application[]>,
  ) {
    this.directory = new TraceDirectory(tracesIn(config.stateDir), parseBytes(config.traces.maxSize));
  }

  /** Call between traces too, since the next one reaches back. */
  noteContainers(ids: readonly string[]): void {
    this.running.note(ids, monotonicMs());
  }

  record({ isFirst, steps }: Recorded, { byCgroup }: PodIndex): void {
    if (isFirst) this.begin();
    const names: Record<string, string> = {};
    for (const { pod: path } of steps.flatMap(podsIn)) {
      const pod = this.named.has(path) ? undefined : byCgroup.get(path);
      if (!pod) continue;
      names[path] = fullNameOf(pod);
      this.named.add(path);
    }
    if (Object.keys(names).length > 0) this.add({ type: 'names', pods: names });
    const applications = this.running.list(monotonicMs()).filter((id) => !this.open?.contents.has(id));
    if (applications.length > 0) this.add({ type: 'running', applications });
    for (const step of steps) this.add(step);
    // `status` names the file from now on.
    if (isFirst) this.flush();
    if (monotonicMs() < this.applicationsAtMs) return;
    this.applicationsAtMs = monotonicMs() + APPLICATIONS_MS;
    this.listApplications().then(
      (listed) => this.add({ type: 'applications', atMs: monotonicMs(), applications: listed }),
      () => {},
    );
  }

  /** The RM hears of an episode seconds or minutes after its end, so such a step waits for the next trace. */
  recordCapacity(step: StepOf<'capacity'>): void {
    const { calls, decommission } = step.decision;
    if (this.open) this.add(step);
    else if (calls.length + decommission.length > 0)
      this.earlier = [...this.earlier.slice(1 - MOST_EARLIER_STEPS), step];
  }

  event(event: DaemonEvent): void {
    this.add({ type: 'event', atMs: monotonicMs(), event });
  }

  /** Resolves once the trace is written. */
  end(): Promise<void> {
    this.flush();
    this.finish();
    return this.queue.run(async () => {});
  }

  private begin(): void {
    void this.end();
    if (this.waitingBytes > MOST_WAITING_BYTES) return;
    const time = new Date();
    const config = policySections(this.config);
    this.enqueue(async () => {
      this.file = await this.directory.begin(time);
      this.onError(null);
    });
    const versions = { version: TRACE_VERSION, stateVersion: STATE_VERSION, release: VERSION };
    const epochMs = +time - monotonicMs();
    this.lines = [lineOf({ type: 'header', ...versions, host: hostname(), epochMs, config })];
    this.open = { epochMs, compressor: new Compressor(), contents: new ContentsBuilder() };
    this.applicationsAtMs = 0;
    this.named.clear();
    for (const step of this.earlier.splice(0)) this.add(step);
  }

  private add(record: TraceRecord): void {
    if (!this.open) return;
    this.open.contents.add(record);
    this.lines.push(lineOf(record));
    this.timer ??= setTimeout(() => this.flush(), WRITE_AFTER_MS);
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const text = this.lines.splice(0).join('');
    if (this.waitingBytes > MOST_WAITING_BYTES) this.finish();
    if (!this.open || text === '') return;
    const { compressor } = this.open;
    this.waitingBytes += text.length;
    this.enqueue(async () => {
      this.waitingBytes -= text.length;
      await this.directory.append(await compressor.add(text));
    });
  }

  /** The contents are a gzip member of their own, so that a search need only read the file's end. */
  private finish(): void {
    if (!this.open) return;
    const { compressor, contents, epochMs } = this.open;
    const last = contents.build(epochMs);
    this.open = undefined;
    this.enqueue(async () => {
      const rest = await compressor.finish();
      await this.directory.append(last ? Buffer.concat([rest, gzipSync(lineOf(last))]) : rest);
    });
  }

  private enqueue(action: () => Promise<void>): void {
    const warn = (error: unknown): void =>
      this.onError(`traces cannot be written: ${codeOf(error) ?? messageOf(error)}`);
    this.queue.run(action).catch(warn);
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { getSystemErrorMap } from 'node:util';
import { isGone, messageOf } from '../../model/errors.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Metering } from '../../model/metering.js';
import { Cooldown } from '../../model/timing/backoff.js';
import { monotonicMs } from '../../model/units.js';
import type { Ended } from '../endings.js';
import type { LogPlaces } from './directory.js';
import { LogFile } from './file.js';
import { hasNews, NO_STORY, type Story, withEnding, withReading } from './story.js';
import { tell } from './wording.js';

// Long enough for a NodeManager to restart, so that a failed write is tried again after that.
const FORGET_MS = 120_000;
// A search that fails may have read every process's command line.
const PREPARE_MS = 60_000;
// A write takes milliseconds, and seconds on a disk that is overloaded.
const HUNG_MS = 30_000;
// A disk that hangs must not hold up a stop.
const PATIENCE_MS = 1000;
// There are about this many ways to fail, but a server's words may differ each time.
const MOST_WARNINGS = 20;

/** Node has four threads for files, and a hung disk gets only one of them, however often the daemon is reloaded. */
let lastWrite: Promise<unknown> = Promise.resolve();

interface Inputs extends Pick<NodeBasics, 'mode'> {
  metering: Metering | undefined;
  control: { cpu: { nodeCores: number } } | undefined;
}

interface Parts {
  isEnabled: boolean;
  findPlaces(): Promise<LogPlaces>;
  warn(warning: string): void;
}

interface Followed {
  id: string;
  file: LogFile;
  story: Story;
  told: Story;
  hasEnded: boolean;
  seenAtMs: number;
  /** It waits for the next reading or eviction. */
  hasFailed: boolean;
}

/** The message of a system call's error has a path under /proc, which tells an operator nothing. */
function causeOf(error: unknown): string {
  const isCall = error instanceof Error && 'path' in error && 'errno' in error;
  return (isCall && getSystemErrorMap().get(Number(error.errno))?.join(': ')) || messageOf(error);
}

/** Tells a job's owner, in the container's log directory, why it was evicted or slowed. No run waits for the disk. */
export class ContainerLogTask implements Task<Inputs> {
  readonly part = 'ledger';
  readonly wakesOn = ['metering'] as const;
  private readonly followed = new Map<string, Followed>();
  private readonly preparing = new Cooldown(PREPARE_MS);
  private readonly said = new Set<string>();
  private taken: Metering | undefined;
  private working: Promise<void> | undefined;
  private isClosed = false;

  constructor(
    private readonly node: TaskNode<Inputs>,
    private readonly parts: Parts,
  ) {}

  end(endings: Ended[]): void {
    if (!this.mayWrite) return;
    for (const { container, route, ...ending } of endings) {
      if (route === 'withheld') continue;
      const one = this.follow(container);
      one.story = withEnding(one.story, { ...ending, route, atMs: Date.now() });
    }
    // The calls that carry out the eviction go first.
    this.node.wake(0);
  }

  run(): number {
    const { metering, control } = this.node.state;
    if (metering && metering !== this.taken && this.mayWrite) {
      for (const container of metering.containers) {
        const one = this.follow(container.id);
        one.story = withReading(one.story, container, metering, control?.cpu.nodeCores ?? 0);
        one.hasEnded = container.hasEnded;
      }
    }
    this.taken = metering;
    for (const [id, one] of this.followed) {
      one.hasFailed = false;
      const isOver = one.hasEnded && one.story === NO_STORY;
      if (isOver || monotonicMs() - one.seenAtMs > FORGET_MS) this.followed.delete(id);
    }
    this.startWork();
    return Number.POSITIVE_INFINITY;
  }

  async close(): Promise<void> {
    this.startWork();
    await Promise.race([this.working, sleep(PATIENCE_MS, undefined, { ref: false })]);
    this.isClosed = true;
  }

  private get mayWrite(): boolean {
    return this.parts.isEnabled && !this.isClosed && this.node.state.mode !== 'observe';
  }

  private follow(id: string): Followed {
    const one = this.followed.get(id) ?? {
      id,
      file: new LogFile(id),
      story: NO_STORY,
      told: NO_STORY,
      hasEnded: false,
      seenAtMs: 0,
      hasFailed: false,
    };
    one.seenAtMs = monotonicMs();
    this.followed.set(id, one);
    return one;
  }

  /** Evictions come first, since the application may end with them. */
  private next(): Followed | undefined {
    if (!this.mayWrite) return undefined;
    const due = [...this.followed.values()].filter(({ story, told, hasFailed }) => !hasFailed && hasNews(story, told));
    return due.find(({ story, told }) => story.endings !== told.endings) ?? due[0];
  }

  private startWork(): void {
    if (this.working || !this.mayWrite || this.followed.size === 0) return;
    this.working = this.work().finally(() => {
      this.working = undefined;
      if (this.next()) this.startWork();
    });
  }

  private async work(): Promise<void> {
    // The NodeManager is found beforehand, since it may be slow to answer when an eviction comes.
    if (!this.next() && !this.preparing.admits(monotonicMs())) return;
    try {
      const places = await this.parts.findPlaces();
      for (let one = this.next(); one; one = this.next()) await this.write(one, places);
    } catch (error) {
      for (let one = this.next(); one; one = this.next()) this.fail(one, error);
    }
  }

  private async write(one: Followed, places: LogPlaces): Promise<void> {
    const { id, file, story } = one;
    const timer = setTimeout(() => this.warn(id, 'the disk does not answer'), HUNG_MS).unref();
    const written = lastWrite.then(() => file.write(places, tell(id, story), story.endings.length > 0));
    lastWrite = written.catch(() => {});
    try {
      await written;
      one.told = story;
    } catch (error) {
      // Its logs have been aggregated.
      if (isGone(error) && one.hasEnded) one.hasFailed = true;
      else this.fail(one, error, ` under ${places.dirs.join(', ')}`);
    } finally {
      clearTimeout(timer);
    }
  }

  private fail(one: Followed, error: unknown, where = ''): void {
    one.hasFailed = true;
    this.warn(`${one.id}${where}`, causeOf(error));
  }

  /** Once for each cause, or a job could fill the daemon's log. */
  private warn(subject: string, cause: string): void {
    if (this.said.has(cause) || this.said.size >= MOST_WARNINGS) return;
    this.said.add(cause);
    this.parts.warn(`cotenant.log cannot be written for ${subject}: ${cause}`);
  }
}

import { applicationOf, type Observed, type RunningContainer } from '../../model/containers.js';
import type { MeteredContainer } from '../../model/metering.js';
import { GIB } from '../../model/units.js';
import type { ApplicationFigures } from '../model.js';
import type { Cursor, Cursors } from '../store/checkpoint.js';
import { Account, type Stretch } from './account.js';
import type { Counters, OpenCounters } from './counters.js';

// Longer than a restart or an upgrade. Of a longer gap too little is known, so it is left out.
const LONGEST_GAP_MS = 300_000;
// Several times the containers of the largest node.
const REMEMBERED = 1000;

export interface Clock {
  epochMs: number;
  /** By `monotonicMs`. */
  atMs: number;
}

/** The monotonic clock starts again with the machine, and the other may be set, so both have to agree. */
function isRecent(then: Clock, now: Clock): boolean {
  return [now.atMs - then.atMs, now.epochMs - then.epochMs].every((gapMs) => gapMs >= 0 && gapMs <= LONGEST_GAP_MS);
}

/** Keeps an account for each of YARN's containers, and takes up those that an earlier run left. */
export class ContainerMeter {
  /** The end of the last reading. */
  readAtMs: number;
  /** Until then, it is not known which of an earlier run's containers are left. */
  isListed = false;
  /** An earlier run ended a short while ago. */
  readonly isResumed: boolean;
  private readonly accounts = new Map<string, Account>();
  /** One that is adopted again or relaunched must not be counted twice. */
  private readonly ended = new Map<string, Pick<Cursor, 'work' | 'wasWithheld'> & { atMs: number }>();
  private readonly sinceMs: number;
  private yarn: { path: string; counters: Counters } | undefined;
  private yarnUsageUs: number | undefined;

  constructor(
    private readonly openCounters: OpenCounters,
    stored: Cursors | undefined,
    now: Clock,
  ) {
    const resumed = stored && isRecent(stored, now) ? stored : undefined;
    this.isResumed = resumed !== undefined;
    this.sinceMs = resumed?.atMs ?? now.atMs;
    this.readAtMs = this.sinceMs;
    this.yarnUsageUs = resumed?.yarnUsageUs;
    for (const cursor of resumed?.containers ?? [])
      this.accounts.set(cursor.id, new Account(cursor, this.sinceMs, openCounters));
  }

  get size(): number {
    return this.accounts.size;
  }

  list(running: readonly RunningContainer[], atMs: number): void {
    const ids = new Set(running.map(({ id }) => id));
    // One that ended while no daemon ran did so halfway through the gap, on average.
    const endedAtMs = this.isListed ? atMs : (this.sinceMs + atMs) / 2;
    for (const [id, account] of this.accounts) if (!ids.has(id)) account.endedAtMs ??= endedAtMs;
    for (const container of running) (this.accounts.get(container.id) ?? this.open(container)).see(container, atMs);
    this.isListed = true;
  }

  observe(observed: Observed | undefined, atMs: number): void {
    const uses = new Map(observed?.containers.map(({ id, use }) => [id, use]));
    for (const [id, account] of this.accounts) {
      // One that the observer has lost has ended, and still has no cgroup.
      if (!observed || uses.has(id)) account.observe(uses.get(id), atMs);
    }
  }

  /** `stretches` are those since the last reading. */
  read(yarnPath: string, atMs: number, stretches: readonly Stretch[]): [MeteredContainer, ApplicationFigures][] {
    this.readCpu(yarnPath, atMs);
    this.readAtMs = atMs;
    return [...this.accounts].flatMap(([id, account]) => {
      const { figures, seconds, slowed: slowedSeconds } = account.take(atMs, stretches);
      const { startedAtMs, allocation, unreclaimableBytes } = account.cursor;
      const application = applicationOf(id);
      const hasEnded = account.endedAtMs !== undefined;
      if (!application) return [];
      return [
        [{ id, application, startedAtMs, hasEnded, allocation, unreclaimableBytes, seconds, slowedSeconds }, figures],
      ];
    });
  }

  /** Whether this is the first eviction of the container that is withheld. */
  withhold(id: string): boolean {
    const cursor = this.accounts.get(id)?.cursor ?? { wasWithheld: false };
    const isFirst = !cursor.wasWithheld;
    cursor.wasWithheld = true;
    return isFirst;
  }

  /** All that a container has used, which is then counted from nothing. */
  takeWork(id: string): Cursor['work'] | undefined {
    const cursor = this.accounts.get(id)?.cursor;
    const work = cursor?.work;
    if (cursor) cursor.work = { coreSeconds: 0, gibSeconds: 0 };
    return work;
  }

  /** After a reading: forgets the containers that have ended, and says how far the others are counted. */
  settle(epochMs: number): Cursors {
    for (const [id, account] of this.accounts) {
      if (account.endedAtMs === undefined) continue;
      account.close();
      this.accounts.delete(id);
      const { work, wasWithheld } = account.cursor;
      this.ended.set(id, { atMs: account.endedAtMs, work, wasWithheld });
    }
    for (const id of this.ended.keys()) if (this.ended.size > REMEMBERED) this.ended.delete(id);
    const containers = [...this.accounts.values()].map(({ cursor }) => ({ ...cursor, work: { ...cursor.work } }));
    return { epochMs, atMs: this.readAtMs, yarnUsageUs: this.yarnUsageUs, containers };
  }

  private open(container: RunningContainer): Account {
    const { id, startedAtMs } = container;
    const ended = this.ended.get(id);
    const fromMs = Math.max(startedAtMs, this.sinceMs, ended?.atMs ?? 0);
    const usageUs = fromMs === startedAtMs && !ended ? 0 : undefined;
    const unused = { cores: 0, unreclaimableBytes: 0, work: this.workBefore(container, ended ? startedAtMs : fromMs) };
    const carried = ended && startedAtMs < ended.atMs && { work: ended.work, wasWithheld: ended.wasWithheld };
    const account = new Account(
      { id, startedAtMs, allocatedToMs: fromMs, usageUs, ...unused, ...carried },
      fromMs,
      this.openCounters,
    );
    this.accounts.set(id, account);
    return account;
  }

  /** What one that is older than the ledger's count has done, which an eviction loses too. */
  private workBefore({ path, startedAtMs, unreclaimableBytes }: RunningContainer, fromMs: number): Cursor['work'] {
    if (fromMs === startedAtMs) return { coreSeconds: 0, gibSeconds: 0 };
    const counters = this.openCounters(path);
    const coreSeconds = (counters.usageUs() ?? 0) / 1e6;
    counters.close();
    return { coreSeconds, gibSeconds: ((unreclaimableBytes / GIB) * (fromMs - startedAtMs)) / 1e3 };
  }

  /** A container's counter goes with its cgroup, but YARN's keeps the time. What it has beyond the others' is theirs. */
  private readCpu(yarnPath: string, atMs: number): void {
    const yarnSeconds = this.takeYarnSeconds(yarnPath);
    const gone: Account[] = [];
    let readSeconds = 0;
    for (const account of this.accounts.values()) {
      if (!account.read(atMs) && account.endedAtMs !== undefined) gone.push(account);
      readSeconds += account.countedSeconds;
    }
    const likelySeconds = gone.reduce((sum, { unread }) => sum + unread.likelySeconds, 0);
    const leftSeconds = yarnSeconds === undefined ? likelySeconds : Math.max(0, yarnSeconds - readSeconds);
    for (const account of gone) {
      const { unread } = account;
      const share = likelySeconds > 0 ? unread.likelySeconds / likelySeconds : 1 / gone.length;
      account.coreSeconds += Math.min(unread.mostSeconds, share * leftSeconds);
    }
  }

  private takeYarnSeconds(path: string): number | undefined {
    if (this.yarn?.path !== path) {
      if (this.yarn) this.yarnUsageUs = undefined;
      this.yarn?.counters.close();
      this.yarn = { path, counters: this.openCounters(path) };
    }
    const beforeUs = this.yarnUsageUs;
    const usageUs = this.yarn.counters.usageUs();
    this.yarnUsageUs = usageUs;
    return beforeUs === undefined || usageUs === undefined || usageUs < beforeUs
      ? undefined
      : (usageUs - beforeUs) / 1e6;
  }
}

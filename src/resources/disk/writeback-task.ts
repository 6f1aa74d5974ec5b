import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { OwnBytes } from '../../cgroup/controllers/disk-processes.js';
import { parseKeyed } from '../../cgroup/formats.js';
import { cgroupOf } from '../../cgroup/membership.js';
import { fileOf, homeOf, readFile } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import { system } from '../../kernel/addon.js';
import { codeOf, isGone } from '../../model/errors.js';
import type { Service } from '../../model/hadoop.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies, Hierarchy } from '../../model/topology.js';
import { MIB, monotonicMs } from '../../model/units.js';
import { type ChildCgroupJournal, keepChildren, makeChildren, moveToChild } from './child-cgroups.js';
import type { DiskStatus, WritebackShares } from './model.js';
import { addDirtied, NOTHING_DIRTIED, type Quota, sharesOf, updateQuotas } from './policy/writers.js';
import { containerProcesses, type Processes, WriteCounter } from './sensors/writers.js';
import { isGoverned } from './services.js';

// The NodeManager gives up on removing a container's cgroup after a second, and the daemon's must be gone by then.
const PERIOD_MS = { limiting: 400, writing: 1000, quiet: 1400, perProcess: 10 };
const MOST_REST_MS = 4000;
const LEAST_BYTES_PER_MS = MIB / 1e3;
// Twice what keeps an executor's heartbeat going. A DataNode has many streams, each of which must move within a minute.
const LEAST_CORES = { container: 0.02, service: 0.1 };
const PERIOD_US = 100_000;

interface Inputs extends NodeBasics {
  services: Service[];
  control: { disk: DiskStatus } | undefined;
  writeback: WritebackShares;
}

interface Parts {
  config: Config;
  hierarchies: Hierarchies;
  journal: Journal<ChildCgroupJournal>;
}

type Limited = Processes & { path: string; leastCores: number };

const limitIn = ({ control, action }: Inputs): number | null =>
  action === 'keep' ? (control?.disk.writeLimitBytesPerSecond ?? null) : null;

/** What YARN's processes have written past the cache, or flushed themselves. */
function countedWrites(blkio: Hierarchy, yarnPath: string): number {
  const counts =
    readFile(blkio, yarnPath, 'blkio.throttle.io_service_bytes_recursive')?.match(/(?<= Write )\d+/g) ?? [];
  // Each layer of a volume counts the same bytes, so this errs towards slowing nobody.
  return counts.reduce((sum, count) => sum + Number(count), 0);
}

/** Finds out whose pages the kernel writes back and, on v1, slows those who dirty them. */
export class WritebackTask implements Task<Inputs> {
  readonly part = 'disk';
  readonly wakesOn = ['action'] as const;
  private readonly counter = new WriteCounter();
  private readonly services = new OwnBytes(['write_bytes']);
  private lookAtMs = 0;
  private dirtied = NOTHING_DIRTIED;
  private quotas = new Map<string, Quota>();
  private last: { atMs: number; dirtiedBytes: number; countedBytes?: number } | undefined;

  constructor(
    private readonly node: TaskNode<Inputs, Pick<Inputs, 'writeback'>>,
    private readonly parts: Parts,
  ) {}

  notice(before: Inputs, now: Inputs): void {
    if ((limitIn(before) === null) !== (limitIn(now) === null)) this.node.wake(0);
    // While nothing is written, a report starts the round, which so needs no wake-up of its own.
    else if (before.control !== now.control && monotonicMs() >= this.lookAtMs) this.node.wake();
  }

  async run(): Promise<number> {
    const { config, hierarchies, journal } = this.parts;
    const { state } = this.node;
    const limit = limitIn(state);
    this.lookAtMs = monotonicMs() + PERIOD_MS.quiet;
    if (limit === null) this.quotas.clear();
    if (limit === null && state.action !== 'watch') await keepChildren(hierarchies, journal, 'cpu', []);
    if (!config.disk.protect || !hierarchies.blkio) return Number.POSITIVE_INFINITY;

    const atMs = monotonicMs();
    const dirtiedBytes = (parseKeyed(readFileSync('/proc/vmstat', 'utf8'), 'nr_dirtied') ?? 0) * system().pageSize();
    const last = this.last ?? { atMs, dirtiedBytes };
    const spanMs = atMs - last.atMs;
    if (this.last && spanMs < PERIOD_MS.limiting / 2) return PERIOD_MS.limiting - spanMs;
    const all = dirtiedBytes - last.dirtiedBytes;
    const isQuiet = limit === null && this.last !== undefined && all < LEAST_BYTES_PER_MS * spanMs;
    this.last = { ...last, atMs, dirtiedBytes };
    if (isQuiet) return Number.POSITIVE_INFINITY;

    const [writers, written] = await this.measure(hierarchies.blkio, all, spanMs);
    if (limit === null) {
      // Each process costs two reads, of about 25 µs.
      const restMs = PERIOD_MS.perProcess * writers.reduce((sum, { pids }) => sum + pids.length, 0);
      this.lookAtMs += Math.min(MOST_REST_MS, restMs);
      return Math.max(PERIOD_MS.writing, Math.min(MOST_REST_MS, restMs));
    }
    const rates = writers.map(({ id, leastCores }) => ({
      id,
      leastCores,
      bytesPerSecond: ((written.get(id) ?? 0) * 1e3) / spanMs,
    }));
    this.quotas = updateQuotas(this.quotas, rates, { limit, spanMs });
    if (hierarchies.cpu.version === 1) await this.writeQuotas(writers);
    return PERIOD_MS.limiting;
  }

  /** Publishes the shares. Returns those that may be slowed, and what each has written. */
  private async measure(blkio: Hierarchy, all: number, spanMs: number): Promise<[Limited[], Map<string, number>]> {
    const {
      config,
      hierarchies: { cpu },
    } = this.parts;
    const { topology, services, writeback: before } = this.node.state;
    // On v2 their cgroup counts it.
    const containers = blkio.version === 1 ? containerProcesses(cpu, topology.yarn?.path) : [];
    const written = await this.counter.take(containers);
    for (const [pid, count] of this.services.take(services.map(({ pid }) => pid))) written.set(`${pid}`, count ?? 0);
    const bytes = { ...NOTHING_DIRTIED, all };
    for (const { id } of containers) bytes.containers += written.get(id) ?? 0;
    for (const { name, pid } of services) bytes[name] += written.get(`${pid}`) ?? 0;
    const countedBytes = blkio.version === 1 ? countedWrites(blkio, topology.yarnPath) : 0;
    bytes.containers = Math.max(
      0,
      bytes.containers - Math.max(0, countedBytes - (this.last?.countedBytes ?? countedBytes)),
    );
    if (this.last) this.last.countedBytes = countedBytes;
    this.dirtied = addDirtied(this.dirtied, bytes, spanMs);
    const writeback = sharesOf(this.dirtied);
    if (!isDeepStrictEqual(writeback, before)) this.node.publish({ writeback });

    // The NodeManager is never slowed, since its containers would start under that quota.
    const dataNodes = services.flatMap(({ name, pid }) => {
      const path = name === 'DataNode' && isGoverned(config, name) ? cgroupOf(pid, cpu) : undefined;
      return path ? { id: `${pid}`, pids: [pid], path: homeOf(path), leastCores: LEAST_CORES.service } : [];
    });
    return [[...containers.map((one) => ({ ...one, leastCores: LEAST_CORES.container })), ...dataNodes], written];
  }

  private async writeQuotas(writers: Limited[]): Promise<void> {
    const { hierarchies, journal } = this.parts;
    const { cpu } = hierarchies;
    const limited = writers.flatMap(({ id, path, pids }) => {
      const cores = this.quotas.get(id)?.cores;
      return cores ? { path: join(path, 'cotenant-writer'), pids, cores } : [];
    });
    const paths = limited.map(({ path }) => path);
    await keepChildren(hierarchies, journal, 'cpu', paths);
    await makeChildren(cpu, journal, 'cpu', paths);
    for (const { path, pids, cores } of limited) {
      try {
        writeFileSync(fileOf(cpu, path, 'cpu.cfs_quota_us'), `${Math.round(cores * PERIOD_US)}`);
        await moveToChild(cpu, path, pids);
      } catch (error) {
        // The container has ended, or a quota above it is lower already.
        if (!isGone(error) && codeOf(error) !== 'EINVAL') throw error;
      }
    }
  }
}

import { isDeepStrictEqual } from 'node:util';
import { OwnBytes } from '../../cgroup/controllers/disk-processes.js';
import type { Config } from '../../config/schema.js';
import { isAlive, readStat, TICK_MS } from '../../kernel/processes.js';
import { SERVICES, type Service } from '../../model/hadoop.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import { doubledMs } from '../../model/timing/backoff.js';
import type { Hierarchies } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { findServices } from './search.js';
import type { ServiceUse } from './view.js';

// A first figure comes soon. After that they are only for `status` and the metrics.
const PERIOD_MS = { new: 4000, known: 15_000 };
// A search reads every process's name, so it is made seldom on a node that has no DataNode.
const SEARCH = { firstMs: 2000, mostMs: 60_000 };

interface Inputs extends NodeBasics {
  services: Service[];
}

/** Finds the NodeManager and the DataNode, and keeps count of what they use. */
export class ServicesTask implements Task<Inputs> {
  readonly part = 'services';
  status: ServiceUse[] = [];
  private search: { atMs: number; waitMs?: number } = { atMs: 0 };
  private last = new Map<number, { atMs: number; cpuMs: number }>();
  private readonly bytes = new OwnBytes(['read_bytes', 'write_bytes']);

  constructor(
    private readonly node: TaskNode<Inputs, Pick<Inputs, 'services'>>,
    private readonly parts: { config: Config; hierarchies: Hierarchies },
  ) {}

  notice(before: Inputs, now: Inputs): void {
    if (before.topology.nodeManagerPath === now.topology.nodeManagerPath) return;
    this.search = { atMs: 0 };
    this.node.wake();
  }

  async run(): Promise<number> {
    const { services: known, topology } = this.node.state;
    if (!known.every(isAlive)) this.search = { atMs: 0 };
    const isMissing = SERVICES.some((name) => !known.some((one) => one.name === name));
    if (this.search.atMs === 0 || (isMissing && monotonicMs() >= this.search.atMs)) {
      const waitMs = doubledMs(this.search.waitMs, SEARCH);
      this.search = { atMs: monotonicMs() + waitMs, waitMs };
      const found = await findServices(this.parts.hierarchies, this.parts.config, topology.yarnPath);
      // A search can miss a process that is too busy to be read.
      const services = [...known.filter(isAlive), ...found.filter(({ pid }) => !known.some((one) => one.pid === pid))];
      if (!isDeepStrictEqual(services, known)) this.node.publish({ services });
    }
    this.measure();
    const isNew =
      this.status.some(({ cores }) => cores === null) || (isMissing && (this.search.waitMs ?? 0) < PERIOD_MS.known);
    return PERIOD_MS[isNew ? 'new' : 'known'];
  }

  private measure(): void {
    const { last, status: shown } = this;
    const { services } = this.node.state;
    const bytes = this.bytes.take(services.map(({ pid }) => pid));
    this.last = new Map();
    this.status = services.map(({ name, pid }) => {
      const now = { atMs: monotonicMs(), cpuMs: (readStat(pid, 'process')?.cpuTicks ?? 0) * TICK_MS };
      this.last.set(pid, now);
      const before = last.get(pid);
      if (!before) return { name, pid, cores: null, diskBytesPerSecond: null };
      const spanMs = now.atMs - before.atMs;
      const moved = bytes.get(pid);
      const earlier = shown.find((one) => one.pid === pid)?.diskBytesPerSecond ?? null;
      const diskBytesPerSecond = moved === undefined ? earlier : Math.round((moved * 1e3) / spanMs);
      return { name, pid, cores: Math.max(0, now.cpuMs - before.cpuMs) / spanMs, diskBytesPerSecond };
    });
  }
}

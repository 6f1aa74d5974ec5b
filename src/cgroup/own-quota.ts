import { coresOf } from '../model/settings.js';
import { type Hierarchy, lineage } from '../model/topology.js';
import { readBandwidth } from './cpu-files.js';
import { parseKeyed } from './formats.js';
import { childrenOf, readFile } from './tree.js';

const REFRESH_MS = 1000;
const MUTE_MS = 200;

/** Tells a pod that waits for its own quota, which PSI and schedstat count as waiting, from one that is crowded out. */
export class OwnQuota {
  /** The most that the quotas on the pod, its containers and its parents allow. */
  cores = Number.POSITIVE_INFINITY;
  private capped: string[] = [];
  private periodMs = 0;
  private refreshAtMs = 0;
  private throttles = 0;
  private mutedUntilMs = 0;

  constructor(
    private readonly cpu: Hierarchy,
    private readonly path: string,
  ) {}

  /** `recentRunUs` is the pod's CPU time over about the last period. */
  isThrottled(nowMs: number, recentRunUs: number): boolean {
    if (nowMs >= this.refreshAtMs) this.refresh(nowMs);
    const counts = this.capped.map((path) => parseKeyed(readFile(this.cpu, path, 'cpu.stat'), 'nr_throttled') ?? 0);
    const count = counts.reduce((sum, one) => sum + one, 0);
    if (count > this.throttles) this.mutedUntilMs = nowMs + this.periodMs + MUTE_MS;
    this.throttles = count;
    // The kernel counts a throttled period only when it ends, so the first one shows in usage alone.
    return nowMs < this.mutedUntilMs || recentRunUs >= 0.8 * this.cores * this.periodMs * 1e3;
  }

  private refresh(nowMs: number): void {
    this.refreshAtMs = nowMs + REFRESH_MS;
    const quotasOf = (paths: string[]): { path: string; cores: number; periodMs: number }[] =>
      paths.flatMap((path) => {
        const bandwidth = readBandwidth(this.cpu, path);
        return bandwidth?.quotaUs ? [{ path, cores: coresOf(bandwidth), periodMs: bandwidth.periodUs / 1e3 }] : [];
      });
    const above = quotasOf(lineage(this.path).slice(1));
    const containers = childrenOf(this.cpu, this.path);
    const below = quotasOf(containers);
    const allCapped = below.length > 0 && below.length === containers.length;
    const belowCores = allCapped ? below.reduce((sum, { cores }) => sum + cores, 0) : Number.POSITIVE_INFINITY;
    this.cores = Math.min(belowCores, ...above.map(({ cores }) => cores));
    this.capped = [...above, ...below].map(({ path }) => path);
    this.periodMs = Math.max(1, ...[...above, ...below].map(({ periodMs }) => periodMs));
  }
}

import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CpuCounters } from '../../cgroup/controllers/cpu-counters.js';
import { TrafficCounter } from '../../cgroup/controllers/disk-counters.js';
import { ProcessTraffic } from '../../cgroup/controllers/disk-processes.js';
import { ProcessTimes } from '../../kernel/process-times.js';
import type { Traffic } from '../../model/cgroup-values.js';
import { type Application, applicationOf, type Observed, type ObservedContainer } from '../../model/containers.js';
import type { Hierarchies } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { ContainerList } from './list.js';

// Several periods of a quota.
const SPAN_MS = 300;
const MOST_CONTAINERS = 1000;

export interface ContainerPlaces {
  yarnPath: string | undefined;
  observed: Observed | undefined;
}

interface Meter {
  /** Since the last call. */
  take(): { us: number; bytes: number };
  close(): void;
}

/** By its cgroups, and by its processes for what it has no cgroup. */
function openMeter(hierarchies: Hierarchies, path: string, observed: ObservedContainer | undefined): Meter {
  const { blkio } = hierarchies;
  const pids = observed?.processes.map(({ pid }) => pid) ?? [];
  const cgroup = {
    cpu: observed?.use ? undefined : new CpuCounters(hierarchies, path),
    disk: blkio && new TrafficCounter(blkio, [path]),
  };
  const processes = { cpu: new ProcessTimes(), disk: new ProcessTraffic() };
  const takeTraffic = (): Traffic[] =>
    observed?.lacksDiskCgroup ? [processes.disk.take(pids)] : [...(cgroup.disk?.take()?.values() ?? [])];
  return {
    take: () => ({
      us: cgroup.cpu ? (cgroup.cpu.takeUsageUs() ?? 0) : processes.cpu.takeUs(pids),
      bytes: takeTraffic().reduce((sum, { bytes }) => sum + bytes, 0),
    }),
    close: () => cgroup.cpu?.close(),
  };
}

/** Watches YARN's containers for a moment, and adds them up by application. */
export async function measureApplications(
  hierarchies: Hierarchies,
  { yarnPath, observed }: ContainerPlaces,
): Promise<Application[]> {
  // A memory cgroup misses what a container had before it was adopted.
  const list = new ContainerList(hierarchies);
  list.observe(observed);
  const byPath = new Map(observed?.containers.map((one) => [one.path, one]));
  const containers = list
    .pathsIn(yarnPath)
    .slice(0, MOST_CONTAINERS)
    .flatMap((path) => {
      const id = applicationOf(basename(path));
      return id ? { id, path, meter: openMeter(hierarchies, path, byPath.get(path)) } : [];
    });
  if (containers.length === 0) return [];
  try {
    const startMs = monotonicMs();
    for (const { meter } of containers) meter.take();
    await sleep(SPAN_MS);
    const spanMs = monotonicMs() - startMs;
    const used = containers.map(({ meter }) => meter.take());
    const applications = new Map<string, Application>();
    for (const [index, { id, path }] of containers.entries()) {
      const sum = applications.get(id) ?? { id, containers: 0, cores: 0, unreclaimableBytes: 0, diskBytesPerSecond: 0 };
      sum.containers++;
      sum.cores += (used[index]?.us ?? 0) / 1e3 / spanMs;
      sum.diskBytesPerSecond += Math.round(((used[index]?.bytes ?? 0) * 1e3) / spanMs);
      sum.unreclaimableBytes += list.count(path)?.unreclaimableBytes ?? 0;
      applications.set(id, sum);
    }
    return [...applications.values()];
  } finally {
    for (const { meter } of containers) meter.close();
  }
}

import { readFileSync } from 'node:fs';
import { parseDiskstats } from '../../cgroup/controllers/disk-formats.js';
import { childrenOf, readFile } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import type { Service } from '../../model/hadoop.js';
import { type Finding, type Outcome, ok, warn } from '../../model/interfaces/finding.js';
import type { KubeletStorage } from '../../model/kube.js';
import type { Hierarchies, Hierarchy, Topology } from '../../model/topology.js';
import { readLocalDirs } from '../../yarn/client/node-manager.js';
import type { HadoopRest } from '../../yarn/client/rest.js';
import type { Disk } from './model.js';
import { readIoCost } from './priority/io-cost.js';
import { mechanismOf, namedDrives, type WeightFile } from './priority/mechanism.js';
import { weightOf } from './priority/weights.js';
import { readDisks } from './sensors/devices.js';
import { isGoverned, OWN_UNIT_FIX, ownCgroupOf, SERVICE_KEYS } from './services.js';
import { reachDirs, reserveOf } from './space/task.js';
import { describeGauge } from './space/view.js';
import { findVolumes, readGauges } from './space/volumes.js';
import { diskDisabledReason } from './support.js';

// These have no drive of their own.
const VIRTUAL = /^(loop|z?ram|sr)\d/;

export function checkDisk(hierarchies: Hierarchies, topology: Topology, config: Config): Outcome {
  if (!config.disk.protect) return ok('off (disk.protect is false)');
  const disabledReason = diskDisabledReason(hierarchies, topology);
  if (disabledReason) return warn(disabledReason.detail, disabledReason.fix);
  const { blkio, unified, cpuacct } = hierarchies;
  const caps = blkio?.version === 1 ? 'blkio caps, and CPU quotas for buffered writes' : 'io.max';
  const path = topology.podGroups[0] ?? topology.yarnPath;
  if ([unified, cpuacct].some((tree) => tree && readFile(tree, path, 'io.pressure') !== undefined)) {
    return ok(`${caps}; harm from io.pressure`);
  }
  return warn(
    `${caps}; no io.pressure, so a pod is protected only once its rate of I/O falls`,
    'boot with psi=1 and a cgroup v2 tree',
  );
}

/** `ioCost` lists the devices that have it, or would. Undefined if the kernel has none. */
export function describePriority(
  disk: Disk,
  ioCost: string[] | undefined,
  has: (file: WeightFile) => boolean,
): Outcome {
  const { name, scheduler, devices } = disk;
  const mechanism = mechanismOf(disk, ioCost ?? [], has);
  const drives = devices.flatMap((device) => (device.isDrive ? device.name : []));
  const byCost = `set disk.ioCost: [${drives.join(', ')}]`;
  if (mechanism === 'io.weight') return ok(`${name}: io.weight, under io.cost`);
  if (mechanism === 'idle class')
    return ok(`${name}: the idle class, under ${scheduler}${ioCost ? `; to rank writeback too, ${byCost}` : ''}`);
  if (mechanism !== 'none') return ok(`${name}: ${mechanism}, under ${scheduler}`);
  const byScheduler = `write mq-deadline (from Linux 5.16) or bfq to /sys/block/${drives.length === 1 ? drives[0] : 'DRIVE'}/queue/scheduler`;
  return warn(
    `${name}: caps only, since its scheduler, ${scheduler}, ignores the idle class`,
    ioCost ? `${byCost}, or ${byScheduler}` : byScheduler,
  );
}

export function checkPriorities({ blkio }: Hierarchies, config: Config): Finding[] {
  const name = 'disk-priority';
  if (!config.disk.prevent) return [{ name, ...ok('off (disk.prevent is false)') }];
  const used = parseDiskstats(readFileSync('/proc/diskstats', 'utf8'));
  const disks = readDisks();
  const { ids, unknown } = namedDrives(disks, config.disk);
  const present = readIoCost(blkio);
  // A root cgroup has no weight.
  const has = (file: WeightFile): boolean =>
    blkio !== undefined && childrenOf(blkio, '/').some((path) => weightOf(blkio, path, file) !== undefined);
  const shown = disks.filter((disk) => !VIRTUAL.test(disk.name) && disk.devices.some(({ id }) => used.has(id)));
  return [
    ...shown.map((disk) => describePriority(disk, present && [...present, ...ids], has)),
    ...unknown.map((disk) => warn(`disk.ioCost names ${disk}, which this node does not have`, 'see lsblk')),
    ...(ids.length > 0 && !present
      ? [warn('disk.ioCost has no effect', 'it needs cgroup v2 and a kernel with io.cost')]
      : []),
  ].map((outcome) => ({ name, ...outcome }));
}

export function checkService(blkio: Hierarchy, service: Service, all: Service[], config: Config): Outcome {
  const what = `the ${service.name}, pid ${service.pid},`;
  const key = `disk.${SERVICE_KEYS[service.name]}`;
  if (!isGoverned(config, service.name)) return ok(`${what} is counted; to govern its I/O too, set ${key}: true`);
  if (blkio.version === 1 || ownCgroupOf(blkio, service, all)) return ok(`${what} is governed (${key})`);
  return warn(`${what} has a low I/O priority, but no cap can reach it`, OWN_UNIT_FIX);
}

export async function checkSpace(
  config: Config,
  storage: KubeletStorage | undefined,
  services: Service[],
  nodeManager: HadoopRest,
): Promise<Outcome> {
  if (!storage) return ok('not watched, since no kubelet runs');
  const dirs = await readLocalDirs(nodeManager).catch(() => []);
  const volumes = await findVolumes(storage, reachDirs(dirs, services));
  const gauges = (await Promise.all(volumes.map((volume) => readGauges(volume, reserveOf(config))))).flat();
  const short = gauges.filter(
    ({ isShared, available, threshold, reserve }) => isShared && available < threshold + reserve,
  );
  if (short.length > 0)
    return warn(short.map(describeGauge).join('. '), 'no containers are placed here until some is freed');
  return ok(
    gauges.flatMap((gauge) => (gauge.unit === 'bytes' ? describeGauge(gauge) : [])).join('. ') ||
      'kubelet has no threshold',
  );
}

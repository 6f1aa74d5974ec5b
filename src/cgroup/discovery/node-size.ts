// The node's size. `shared` are the cgroups that hold both the pods and YARN, and so limit them together.
import { readFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { parseIds } from '../../model/id-list.js';
import { type Hierarchies, lineage, type Topology } from '../../model/topology.js';
import { quotaCoresOf } from '../controllers/cpu-files.js';
import { readLimitBytes, readUsedBytes } from '../controllers/memory-stat.js';
import { readFile } from '../tree.js';
import { isPodRoot } from './pod-paths.js';

export const countOnlineCpus = (): number =>
  parseIds(readFileSync('/sys/devices/system/cpu/online', 'utf8'))?.length || 1;

export function sizeNode({ cpu, cpuset }: Hierarchies, shared: string[]): Topology['node'] {
  let node: Topology['node'] = { path: '/', cores: countOnlineCpus() };
  for (const path of shared) {
    const list =
      cpuset && readFile(cpuset, path, cpuset.version === 1 ? 'cpuset.effective_cpus' : 'cpuset.cpus.effective');
    const cpus = parseIds(list)?.length || node.cores;
    if (cpus < node.cores) node = { path, cores: cpus };
    const quotaCores = quotaCoresOf(cpu, path);
    if (quotaCores < node.cores) node = { path, cores: quotaCores, byQuota: true };
  }
  return node;
}

export function findMemoryLimit({ memory }: Hierarchies, shared: string[], yarnPath: string): Topology['memoryLimit'] {
  if (!memory) return null;
  // Without a memory cgroup of their own, containers are charged to the NodeManager's, which the pods' limit misses.
  const isChargedThere = readUsedBytes(memory, yarnPath) !== undefined;
  const limits = shared
    .filter((path) => isChargedThere || !lineage(path).some(isPodRoot))
    .map((path) => ({ path, bytes: readLimitBytes(memory, path) }));
  return limits.filter(({ bytes }) => bytes < totalmem()).sort((a, b) => a.bytes - b.bytes)[0] ?? null;
}

import { existsSync } from 'node:fs';
import { cgroupOf } from '../../cgroup/membership.js';
import { fileOf, isDaemonsChild, isLeaf, membersOf } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import { readStat } from '../../kernel/processes.js';
import type { Service, ServiceName } from '../../model/hadoop.js';
import type { Hierarchy } from '../../model/topology.js';

export const SERVICE_KEYS = { NodeManager: 'shuffle', DataNode: 'dataNode' } as const;
export const OWN_UNIT_FIX = 'run it in a systemd unit of its own, with IOAccounting=yes';
const MOST_GENERATIONS = 32;

export const isGoverned = ({ disk }: Config, name: ServiceName): boolean => disk.protect && disk[SERVICE_KEYS[name]];

function lineOf(pid: number): number[] {
  const line: number[] = [];
  for (let id = pid; id > 1 && line.length < MOST_GENERATIONS; id = readStat(id)?.parent ?? 0) line.push(id);
  return line;
}

/** The cgroup that counts and caps its I/O and no one else's: the daemon's own on v1, and its unit's on v2. */
export function ownCgroupOf(blkio: Hierarchy, { name, pid }: Service, all: readonly Service[]): string | undefined {
  const path = cgroupOf(pid, blkio);
  if (path === undefined || blkio.version === 1) return path && isDaemonsChild(path) ? path : undefined;
  if (!isLeaf(blkio, path) || !existsSync(fileOf(blkio, path, 'io.max'))) return undefined;
  // A start script may have stayed, with a child that keeps its log.
  const members = membersOf(blkio, path, 'processes');
  if (all.some((other) => other.name !== name && members.includes(other.pid))) return undefined;
  const top = lineOf(pid).findLast((id) => members.includes(id)) ?? pid;
  const isItsOwn = (id: number): boolean => {
    const line = lineOf(id);
    return line.length === 0 || line.includes(pid) || (line.includes(top) && readStat(id)?.name !== 'java');
  };
  return members.every(isItsOwn) ? path : undefined;
}

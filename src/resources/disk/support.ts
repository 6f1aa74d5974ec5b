import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileOf } from '../../cgroup/tree.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import { V1_CAP_FILES } from './writer/files.js';

interface DisabledReason {
  detail: string;
  fix?: string;
}

/** Why YARN's traffic cannot be capped, or the pods' cannot be seen. If it `isObserved` by its processes, it needs no cgroup. */
export function diskDisabledReason(
  { blkio }: Hierarchies,
  { yarn, podGroups }: Topology,
  isObserved = false,
): DisabledReason | undefined {
  if (!blkio) return { detail: 'no blkio controller is mounted', fix: 'mount it beside the cpu controller' };
  if (!yarn && !isObserved) return { detail: 'YARN has no cgroup that the daemon may change' };
  const lacks = (path: string): boolean =>
    !existsSync(fileOf(blkio, path, blkio.version === 1 ? V1_CAP_FILES.readBps : 'io.max'));
  const path = [
    ...(yarn && !isObserved ? [yarn.path] : []),
    ...(podGroups.every(lacks) ? podGroups.slice(0, 1) : []),
  ].find(lacks);
  if (path === undefined) return undefined;
  if (blkio.version === 2) {
    return { detail: `${path} has no io controller`, fix: `add +io to cgroup.subtree_control of ${dirname(path)}` };
  }
  return existsSync(fileOf(blkio, path))
    ? { detail: 'the kernel cannot throttle disks', fix: 'use one that is built with CONFIG_BLK_DEV_THROTTLING' }
    : { detail: `${path} is not in the blkio hierarchy`, fix: 'have its containers placed in blkio as in cpu' };
}

import { normalize } from 'node:path';
import { type Kind, suggest } from './kind.js';

const HIERARCHY =
  'blkio|cpu|cpuacct|cpuset|devices|freezer|hugetlb|memory|misc|net_cls|net_prio|perf_event|pids|rdma|systemd|unified';
/** By the usual names and not by the mounts, so that a file means the same on every machine. */
const MOUNT_POINT = RegExp(`^/sys/fs/cgroup(/(${HIERARCHY})(,(${HIERARCHY}))*)?(/|$)`);

const isPath = (text: string): boolean => /^\/[^\0\n]*$/.test(text) && !text.split('/').includes('..');
const tidy = (path: string): string => normalize(path).replace(/(?<=.)\/$/, '');

/** As Hadoop and Koordinator have it: they put the mount point before it, whatever it starts with. */
export const CGROUP_FROM_ROOT: Kind<string> = {
  expected: 'a cgroup path from the root of the hierarchy, such as /hadoop-yarn',
  json: { type: 'string', pattern: String.raw`^\s*/` },
  read: (text) => (isPath(text) && !MOUNT_POINT.test(tidy(text)) ? tidy(text) : undefined),
};

export const CGROUP: Kind<string> = {
  ...CGROUP_FROM_ROOT,
  read(text) {
    if (isPath(text)) return CGROUP_FROM_ROOT.read(tidy(text).replace(MOUNT_POINT, '/'));
    // systemd puts a service in a slice, so its name alone is not a path.
    const parent = /^[^/]+\.service$/.test(text) ? '/system.slice/' : '/';
    return suggest(/^\w[\w./-]{0,79}$/.test(text) && isPath(parent + text) ? [parent + text] : []);
  },
};

import { readFileSync } from 'node:fs';
import { type Controller, type Hierarchies, type Hierarchy, isWithin, type Layout } from '../model/topology.js';

interface Mount {
  id: string;
  parent: string;
  root: string;
  point: string;
  writable: boolean;
  type: string;
  options: string[];
}

const CONTROLLERS: Controller[] = ['cpu', 'cpuacct', 'cpuset', 'memory', 'blkio'];

const unescapePath = (text: string): string =>
  text.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));

function parseMounts(mountinfo: string): Mount[] {
  return mountinfo.split('\n').flatMap((line) => {
    const [left = '', right] = line.split(' - ');
    const [id = '', parent = '', , root, point, flags = ''] = left.split(' ');
    if (right === undefined || root === undefined || point === undefined) return [];
    const [type = '', , options = ''] = right.split(' ');
    const place = { root: unescapePath(root), point: unescapePath(point) };
    return [{ id, parent, ...place, writable: flags.split(',').includes('rw'), type, options: options.split(',') }];
  });
}

/** mountinfo also lists mounts that later ones hide. This follows a path as the kernel does. */
function mountAt(path: string, mounts: Mount[]): Mount | undefined {
  const onTheWay = mounts.filter(({ point }) => isWithin(path, point));
  const ids = new Set(onTheWay.map(({ id }) => id));
  const nearest = (candidates: Mount[]): Mount | undefined =>
    candidates.toReversed().toSorted((a, b) => a.point.length - b.point.length)[0];
  let current = nearest(onTheWay.filter(({ id, parent }) => id === parent || !ids.has(parent)));
  for (let steps = 0; current && steps < onTheWay.length; steps++) {
    const { id } = current;
    const next = nearest(onTheWay.filter((mount) => mount.parent === id && mount.id !== id));
    if (!next) break;
    current = next;
  }
  return current;
}

/** Negative for a mount that starts above this process's cgroup namespace. */
function depthOf({ root }: Mount): number {
  return root.split('/').reduce((depth, name) => depth + (name === '..' ? -1 : Number(name !== '')), 0);
}

export function parseHierarchies(mountinfo: string): Hierarchies {
  const mounts = parseMounts(mountinfo);
  // In a container the host's tree may be mounted beside the container's own. Take the one that shows the most.
  const usable = mounts
    .filter((mount) => mount.type.startsWith('cgroup') && mountAt(mount.point, mounts) === mount)
    .toSorted((a, b) => depthOf(a) - depthOf(b) || Number(b.writable) - Number(a.writable));
  const v2 = usable.find(({ type }) => type === 'cgroup2');
  const unified: Hierarchy | undefined = v2 && { version: 2, mountPoint: v2.point, root: v2.root, name: '' };

  const found: Partial<Hierarchies> = unified ? { unified } : {};
  for (const name of CONTROLLERS) {
    const v1 = usable.find(({ type, options }) => type === 'cgroup' && options.includes(name));
    const hierarchy: Hierarchy | undefined = v1 ? { version: 1, mountPoint: v1.point, root: v1.root, name } : unified;
    if (hierarchy) found[name] = hierarchy;
  }
  if (!found.cpu) throw new Error('no cgroup hierarchy with the cpu controller is mounted; mount the host’s cgroups');
  return { ...found, cpu: found.cpu };
}

export function readHierarchies(): Hierarchies {
  return parseHierarchies(readFileSync('/proc/self/mountinfo', 'utf8'));
}

export function layoutOf({ cpu, unified }: Hierarchies): Layout {
  if (cpu.version === 2) return 'v2';
  return unified ? 'hybrid' : 'v1';
}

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
    const [id = '', parent = '', , root, point, flags = '', ...rest] = line.split(' ');
    // The source, which comes after the dash, may be a dash itself.
    const dash = rest.indexOf('-');
    if (dash < 0 || root === undefined || point === undefined) return [];
    const [type = '', , options = ''] = rest.slice(dash + 1);
    const place = { root: unescapePath(root), point: unescapePath(point) };
    return [{ id, parent, ...place, writable: flags.split(',').includes('rw'), type, options: options.split(',') }];
  });
}

/** mountinfo also lists mounts that later ones hide. This follows a path as the kernel does. */
function mountAt(path: string, mounts: Mount[]): Mount | undefined {
  const onTheWay = mounts.filter(({ point }) => isWithin(path, point));
  const ids = new Set(onTheWay.map(({ id }) => id));
  // Leaked mounts pile up on one point by the thousand, so each is looked at once.
  const nearestOn = new Map<string | null, Mount>();
  for (const mount of onTheWay) {
    const parent = mount.id === mount.parent || !ids.has(mount.parent) ? null : mount.parent;
    if (mount.point.length <= (nearestOn.get(parent) ?? mount).point.length) nearestOn.set(parent, mount);
  }
  let current = nearestOn.get(null);
  for (let steps = 0; current && nearestOn.has(current.id) && steps < onTheWay.length; steps++) {
    current = nearestOn.get(current.id);
  }
  return current;
}

/** Negative for a mount that starts above this process's cgroup namespace. */
function depthOf({ root }: Mount): number {
  return root.split('/').reduce((depth, name) => depth + (name === '..' ? -1 : Number(name !== '')), 0);
}

export function parseHierarchies(mountinfo: string): Hierarchies {
  const mounts = parseMounts(mountinfo);
  const cgroups = mounts.filter(({ type }) => type.startsWith('cgroup'));
  const points = [...new Set(cgroups.map(({ point }) => point))];
  const visible = new Map(points.map((point) => [point, mountAt(point, mounts)]));
  // In a container the host's tree may be mounted beside the container's own. Take the one that shows the most.
  const usable = cgroups
    .filter((mount) => visible.get(mount.point) === mount)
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

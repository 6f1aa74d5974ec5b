// A small node to run out of memory on, and the loads of memory-load.c.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Cgroup, isV2, makeContainer, makePod } from './cgroups.js';
import { compile, startIn } from './loads.js';

export const MIB = 2 ** 20;
export const MEMORY_LOAD = compile('loads/memory-load.c');
export const LIMIT_FILE = isV2 ? 'memory.high' : 'memory.limit_in_bytes';
// As kubelet sets it for a BestEffort pod.
export const BEST_EFFORT = ['choom', '-n', '1000', '--'];
export const HARD_LIMIT_FILE = isV2 ? 'memory.max' : 'memory.limit_in_bytes';

/** A container's first command. Memory stays charged where it was allocated, and on v1 each hierarchy adopts in turn. */
export const UNTIL_ADOPTED = `until grep -q ${isV2 ? '0::' : ':memory:'}.*container_ /proc/$$/cgroup; do sleep 0.1; done`;

export function statOf(cgroup, v1Key, v2Key = v1Key) {
  const key = isV2 ? v2Key : `total_${v1Key}`;
  return Number(new RegExp(`^${key} (\\d+)$`, 'm').exec(cgroup.read('memory.stat'))[1]);
}

export const heapOf = (cgroup) => statOf(cgroup, 'rss', 'anon');
export const cacheOf = (cgroup) => statOf(cgroup, 'active_file') + statOf(cgroup, 'inactive_file');

export function limitOf(cgroup) {
  const bytes = Number(cgroup.read(LIMIT_FILE));
  return Number.isSafeInteger(bytes) ? bytes : Infinity;
}

/** A cgroup that limits the pods and YARN together. The test and the daemon stay outside it. */
export function smallNode(mebibytes) {
  const node = Cgroup.make('/node');
  node.write(HARD_LIMIT_FILE, mebibytes * MIB);
  if (isV2) node.write('memory.swap.max', 0);
  else node.write('memory.swappiness', 0);
  return { node, pod: makePod('/node'), yarn: Cgroup.make('/node/hadoop-yarn') };
}

/** `held` resolves to the time that it took, or to null if it died first. */
export function hold(cgroup, mebibytes, { perSecond = 0, threads = 1, huge = false, prefix = [] } = {}) {
  return startLoad(cgroup, [...prefix, MEMORY_LOAD, 'hold', mebibytes, perSecond, threads, Number(huge)]);
}

/** Like `hold`, for any command that prints a number when it has its memory. */
export function startLoad(cgroup, argv) {
  const load = startIn(cgroup, argv);
  const printed = once(load.stdout, 'data').then(([text]) => Number(text));
  const result = { ...load, cgroup, isAlive: true, held: Promise.race([printed, load.exited.then(() => null)]) };
  void load.exited.then(() => Object.assign(result, { isAlive: false }));
  return result;
}

/** Containers with these heaps, oldest first. */
export async function fill(yarn, sizes, options) {
  const containers = [];
  for (const mebibytes of sizes) {
    containers.push(Object.assign(hold(makeContainer(yarn.path), mebibytes, options), { mebibytes }));
    await containers.at(-1).held;
  }
  return containers;
}

export const living = (containers) => containers.map(({ isAlive }) => isAlive);

/** Leaves none of it in the cache, where it would be charged to the wrong cgroup. */
export function writeData(file, mebibytes) {
  execFileSync('dd', ['if=/dev/zero', `of=${file}`, 'bs=4M', `count=${mebibytes / 4}`, 'oflag=direct', 'status=none']);
  return file;
}

/** `progress` fills with `{ atMs, bytes }` on the monotonic clock. */
export function scan(cgroup, files) {
  const load = startIn(cgroup, [MEMORY_LOAD, 'scan', ...files]);
  const progress = [];
  createInterface({ input: load.stdout }).on('line', (line) => {
    const [atMs, bytes] = line.split(' ').map(Number);
    progress.push({ atMs, bytes });
  });
  return { ...load, progress, bytesRead: () => progress.at(-1)?.bytes ?? 0 };
}

export function dropCache(file) {
  execFileSync('dd', [`if=${file}`, 'iflag=nocache', 'count=0', 'status=none']);
}

/** A virtual machine's host may have taken free pages back, and their first touch is then several times slower. */
export async function warmUp(mebibytes) {
  const load = hold(new Cgroup('/system.slice'), mebibytes, { huge: true, threads: 2 });
  await load.held;
  await load.stop();
}

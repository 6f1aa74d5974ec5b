// Loads on a node of 2 GiB, for the tests and the benchmark. Each takes a function that starts the daemon, or does
// nothing for the control, and resolves to what became of the pod and the containers.
import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Cgroup, isEmulated, isV2, makePod } from '../cgroups.js';
import { diskFolder } from '../disks.js';
import { startIn } from '../loads.js';
import * as memory from '../memory.js';
import { until } from '../wait.js';

const { BEST_EFFORT, MEMORY_LOAD, MIB, fill, hold, startLoad } = memory;
const NODE_MIB = 2048;
// As kubelet sets it for a pod that requests half of the node, and as the daemon does for containers.
const BURSTABLE = ['choom', '-n', '500', '--'];
const FIRST_TO_GO = { prefix: BEST_EFFORT, huge: true };
const LONG_MS = 300_000;
// Long enough for a scan to come between the first reuse and a full node.
const REUSE_PAUSE_MS = 200;
const USAGE_FILE = isV2 ? 'memory.current' : 'memory.usage_in_bytes';

/** By memory, since a victim may not have had the CPU to exit yet. */
const lostOf = (containers) =>
  containers.filter(({ cgroup, mebibytes }) => memory.heapOf(cgroup) < 0.9 * mebibytes * MIB).length;

/** By the kernel's own count, since an exit is heard of only later. */
const isSpared = ({ container }) => /^oom_kill 0$/m.test(container.read(isV2 ? 'memory.events' : 'memory.oom_control'));

/** Resolves once the daemon has had several seconds of samples since the load ended, and wants nothing more. */
async function settle(daemon) {
  if (!daemon) return;
  // Longer than any dip that it lets pass.
  const untilMs = performance.now() + 2000;
  const isCalm = async () => (await daemon.status()).memory.pressure === null && performance.now() > untilMs;
  await until('the pressure to end', isCalm, undefined, 100);
}

/** At half of the last reserve, where a daemon that took the load for memory in use would have killed already. */
async function pauseWhenNearlyFull(node, load) {
  await until('a nearly full node', () => Number(node.read(USAGE_FILE)) > (NODE_MIB - 32) * MIB, LONG_MS, 100);
  process.kill(load.pid, 'SIGSTOP');
}

/** A load in a pod or a host service, beside four containers that hold half of the node. */
const beside = (argvOf, { inService = false, stopsShort = false } = {}) =>
  async function run(start) {
    const { node, pod, yarn } = memory.smallNode(NODE_MIB);
    const containers = await fill(yarn, [250, 250, 250, 250], FIRST_TO_GO);
    const daemon = await start();
    const load = startLoad(inService ? Cgroup.make('/node/service') : pod.container, [MEMORY_LOAD, ...argvOf()]);
    await (stopsShort ? pauseWhenNearlyFull(node, load) : load.held);
    await settle(daemon);
    return { podLives: load.isAlive && isSpared(pod), lost: lostOf(containers) };
  };

export const lazyFree = beside(() => ['lazy', 2400]);
export const lazyFreeInService = beside(() => ['lazy', 2400], { inService: true });
export const splitHugePages = beside(() => ['holes', 2400]);
// A dentry is freed only after an RCU grace period, and an emulated kernel at the limit may run out of retries first.
export const dentries = beside(() => ['dentries', 3_000_000, diskFolder()], { stopsShort: isEmulated });

/** The counters take the pod's 640 MiB for cache. It then asks for more than is really left. */
export async function reusedLazyFree(start) {
  const { pod, yarn } = memory.smallNode(NODE_MIB);
  const containers = await fill(yarn, [250, 250, 250, 250], FIRST_TO_GO);
  const daemon = await start();
  const reuser = startLoad(pod.container, [...BEST_EFFORT, MEMORY_LOAD, 'reuse', 640, REUSE_PAUSE_MS]);
  await reuser.held;
  await settle(daemon);
  const claim = hold(pod.container, 500, { perSecond: isEmulated ? 100 : 1024, prefix: BEST_EFFORT });
  await claim.held;
  await settle(daemon);
  return { podLives: isSpared(pod), lost: lostOf(containers) };
}

/** The oldest container grows until it or the pod is killed, beside a pod of 900 MiB and six newer containers. */
async function withCulprit(start, argv, { mappedGib = 0 } = {}) {
  const { pod, yarn } = memory.smallNode(NODE_MIB);
  const [oldest] = await fill(yarn, [32], FIRST_TO_GO);
  const bystanders = await fill(yarn, Array(6).fill(100), FIRST_TO_GO);
  const resident = hold(pod.container, 900, FIRST_TO_GO);
  await resident.held;
  if (mappedGib > 0) await startLoad(oldest.cgroup, [...BEST_EFFORT, MEMORY_LOAD, 'tables', mappedGib]).held;
  const daemon = await start();
  const growth = startLoad(oldest.cgroup, [...BEST_EFFORT, ...argv]);
  await Promise.race([growth.held, resident.exited]);
  await settle(daemon);
  const culpritGoes = !growth.isAlive && !oldest.isAlive;
  await growth.stop();
  return { podLives: isSpared(pod), culpritGoes, lost: lostOf(bystanders) };
}

export const leak = (start, perSecond = 100) => withCulprit(start, [MEMORY_LOAD, 'hold', 1000, perSecond, 1, 0]);

export const leakAfterFree = (start) => withCulprit(start, [MEMORY_LOAD, 'reuse', 1000, REUSE_PAUSE_MS]);

/** Its page tables make a scan so slow that the node is full before the next one's turn. */
export const largeLeakAfterFree = (start) =>
  withCulprit(start, [MEMORY_LOAD, 'reuse', 1000, REUSE_PAUSE_MS / 2], { mappedGib: 32 });

export async function fillsTmpfs(start) {
  const point = mkdtempSync(join(tmpdir(), 'tmpfs-'));
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=1g', 'tmpfs', point]);
  try {
    return await withCulprit(start, ['dd', 'if=/dev/zero', `of=${point}/spill`, 'bs=1M', 'count=1000', 'status=none']);
  } finally {
    execFileSync('umount', ['--lazy', point]);
  }
}

/** Four pods in turn read `files`, for as long as the daemon needs to judge each. Resolves to whether all lived. */
export async function streamInTurn(files) {
  for (let turn = 0; turn < 4; turn++) {
    const pod = makePod('/node');
    const reader = memory.scan(pod.container, files);
    const untilMs = performance.now() + (isEmulated ? 20_000 : 7000);
    const isDone = () => reader.bytesRead() > 1200 * MIB && performance.now() > untilMs;
    await until('a turn', () => isDone() || (reader.bytesRead() > 0 && pod.container.pids.length === 0), LONG_MS, 100);
    const hasLived = pod.container.pids.length > 0;
    await pod.remove();
    if (!hasLived) return false;
  }
  return true;
}

/** On a node that cannot hold the files. */
export async function streams(start, files) {
  const { yarn } = memory.smallNode(1024);
  const containers = await fill(yarn, Array(6).fill(100), FIRST_TO_GO);
  const daemon = await start();
  const podLives = await streamInTurn(files);
  await settle(daemon);
  return { podLives, lost: lostOf(containers) };
}

/** With `history`, another cgroup has had the data in its cache and lost it, so no read of it is the first. */
export async function streamData(shards, { history = false, mebibytes = 1200 } = {}) {
  const folder = diskFolder();
  const files = Array.from({ length: shards }, (_, index) =>
    memory.writeData(join(folder, `${index}`), mebibytes / shards),
  );
  if (!history) return files;
  const earlier = Cgroup.make('/earlier');
  earlier.write(memory.HARD_LIMIT_FILE, 256 * MIB);
  await startIn(earlier, ['sh', '-c', `cat ${files.join(' ')} | tail -c 1M >/dev/null`]).exited;
  await earlier.remove();
  return files;
}

/** A pod claims memory on a node that eight containers fill. `least` is how many must go for it to fit at all. */
export async function surge(start, { claimMib = 1229, isBurstable = false, ...how } = {}) {
  const { pod, yarn } = memory.smallNode(NODE_MIB);
  const containers = await fill(yarn, Array(8).fill(220), FIRST_TO_GO);
  const daemon = await start();
  await memory.warmUp(512);
  const prefix = isBurstable ? BURSTABLE : BEST_EFFORT;
  const claim = hold(pod.container, claimMib, { perSecond: isEmulated ? 100 : 1024, threads: 2, ...how, prefix });
  await claim.held;
  await settle(daemon);
  const least = Math.ceil((claimMib + 8 * 220 - NODE_MIB) / 220);
  return { podLives: isSpared(pod), lost: lostOf(containers), least };
}

// YARN's heap pushes a trainer's data out of the page cache; and pods that lose their cache by their own doing.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clearNode } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { startYarn } from '../rigs/hadoop.js';
import {
  cacheOf,
  dropCache,
  fill,
  HARD_LIMIT_FILE,
  heapOf,
  hold,
  MEMORY_LOAD,
  MIB,
  scan,
  smallNode,
  writeData,
} from '../rigs/memory.js';
import { until } from '../rigs/wait.js';
import { nowMs } from './statistics.js';

const NODE_MIB = 3072;
const DATA_MIB = 1024;
// Three fit beside the data.
const CONTAINERS = Array(5).fill(520);
const WATCH_MS = 10_000;
const WINDOW_MS = 1000;
const ROUNDS = 3;

function rateOver({ progress }, fromMs, toMs) {
  const within = progress.filter(({ atMs }) => atMs >= fromMs && atMs <= toMs);
  return (within.at(-1).bytes - within[0].bytes) / (within.at(-1).atMs - within[0].atMs);
}

/** Real containers, which take their heaps together once they are adopted. */
async function fillByYarn(cluster, yarn) {
  const job = await cluster.submit();
  const wait = `until [ $(ls -d ${yarn.file('container_*', 'cpu')} | wc -l) = 5 ]; do sleep 0.2; done; sleep 0.5`;
  job.request({ command: `${wait}; exec ${MEMORY_LOAD} hold 520 0 1 1`, count: 5, memoryMb: 1024 });
  await until('their heaps', () => heapOf(yarn) >= 5 * 520 * MIB);
  return job;
}

async function pushOut(files, { isManaged = true, cluster } = {}) {
  for (const file of files) dropCache(file);
  const { pod, yarn } = smallNode(NODE_MIB);
  const daemon = isManaged && (await startDaemon(cluster ? { 'yarn.resourceManagers': [cluster.rmUrl] } : {}));
  const trainer = scan(pod.container, files);
  await until('a warm cache', () => cacheOf(pod) >= DATA_MIB * MIB);
  await sleep(2000);
  const alone = rateOver(trainer, nowMs() - 2000, nowMs());

  const pushedOut = until('the cache to shrink', () => cacheOf(pod) < 0.98 * DATA_MIB * MIB && nowMs());
  const job = cluster ? await fillByYarn(cluster, yarn) : void (await fill(yarn, CONTAINERS, { huge: true }));
  const startMs = await pushedOut;
  await sleep(WATCH_MS);
  const starts = trainer.progress
    .map(({ atMs }) => atMs)
    .filter((atMs) => atMs >= startMs && atMs + WINDOW_MS < nowMs());
  const rates = starts.map((atMs) => rateOver(trainer, atMs, atMs + WINDOW_MS));
  const slowest = rates.indexOf(Math.min(...rates));
  const backAtMs = starts.find((_, index) => index >= slowest && rates[index] >= 0.9 * alone) ?? Infinity;
  const result = {
    backMs: backAtMs - startMs,
    final: rateOver(trainer, nowMs() - 3000, nowMs()) / alone,
    left: yarn.children.filter((container) => heapOf(container) > 500 * MIB).length,
  };
  await job?.stop();
  if (daemon) await daemon.stop();
  await clearNode();
  return result;
}

export async function thrash(judge) {
  const folder = diskFolder();
  const write = (count) =>
    Array.from({ length: count }, (_, n) => writeData(join(folder, `${count}-${n}`), DATA_MIB / count));
  const [oneFile, manyFiles] = [write(1), write(128)];
  const rounds = async (...args) => {
    const results = [];
    for (let round = 0; round < ROUNDS; round++) results.push(await pushOut(...args));
    return results;
  };
  const runs = [
    ['unmanaged', [await pushOut(oneFile, { isManaged: false })]],
    ['one file, no RM', await rounds(oneFile)],
    ['128 files, no RM', await rounds(manyFiles)],
  ];
  const cluster = await startYarn({
    vcores: 16,
    memoryMb: 16_384,
    properties: { 'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': 1000 },
  });
  runs.push(['one file, real RM', await rounds(oneFile, { cluster })]);
  await cluster.stop();

  const managed = runs.slice(1).flatMap(([, results]) => results);
  const seconds = (ms) => (Number.isFinite(ms) ? `${(ms / 1000).toFixed(1)} s` : 'never');
  const worstMs = Math.max(...managed.map(({ backMs }) => backMs));
  const fewest = Math.min(...managed.map(({ left }) => left));
  judge('A pushed-out trainer is back at 90% of its rate, worst', '≤ 8 s', seconds(worstMs), worstMs <= 8000);
  judge('… containers left alive, fewest', '3, as fit', String(fewest), fewest === 3);
  return [
    ['Data pushed out of the cache', 'Back at 90% after', 'Rate at the end', 'Containers left (3 fit)'],
    ...runs.map(([name, results]) => [
      name,
      results.map(({ backMs }) => seconds(backMs)).join(', '),
      results.map(({ final }) => `${Math.round(100 * final)}%`).join(', '),
      results.map(({ left }) => left).join(', '),
    ]),
  ];
}

export async function ownMemory(judge) {
  const folder = diskFolder();
  const shards = Array.from({ length: 4 }, (_, index) => writeData(join(folder, `shard-${index}`), 512));
  const limited = (pod) => pod.container.write(HARD_LIMIT_FILE, 256 * MIB) ?? pod.container;
  const cases = [
    ['thrashes at its own limit', 0, (pod) => scan(limited(pod), shards.slice(0, 1))],
    ['is OOM-killed at its own limit', 0, (pod) => hold(limited(pod), 1024, { perSecond: 1024 })],
    ['streams more than the node holds', 1, (pod) => scan(pod.container, shards)],
  ];
  const rows = [];
  for (const [name, allowed, load] of cases) {
    for (const shard of shards) dropCache(shard);
    const { pod, yarn } = smallNode(1536);
    await fill(yarn, Array(5).fill(190), { huge: true });
    const daemon = await startDaemon();
    load(pod);
    await sleep(allowed > 0 ? 30_000 : 10_000);
    const evictions = daemon.events('container_evicted').length;
    const limits = daemon.events('limit_changed').filter(({ resource }) => resource !== 'cpu').length;
    await daemon.stop();
    await clearNode();
    const isMet = evictions <= allowed && (allowed > 0 || limits === 0);
    judge(`Evictions for a pod that ${name}`, allowed > 0 ? '≤ 1' : '0, and no limit', String(evictions), isMet);
    rows.push([name, evictions, limits]);
  }
  return [['A pod that', 'Evictions', 'Changes of memory limit or disk cap'], ...rows];
}

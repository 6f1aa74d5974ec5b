// A pod that only the disk holds back, beside YARN's I/O on the same disk.
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, isV2, makeContainer, makePod } from '../rigs/cgroups.js';
import { clearState, startDaemon } from '../rigs/daemon.js';
import { BULK, capsOf, dataFile, useDisk } from '../rigs/disk-loads.js';
import { diskFolder, diskOf } from '../rigs/disks.js';
import { until } from '../rigs/wait.js';
import { mean, nowMs } from './statistics.js';

const ROUNDS = 3;
const ALONE_MS = 1500;
const CAPPED_MS = 8000;
const NEIGHBOURS = [
  ['bulk YARN reads', BULK],
  ['direct YARN writes', { ...BULK, writes: true }],
  ['small random YARN reads', { blockBytes: 4096, threads: 32 }],
];
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const seconds = (ms) => `${(ms / 1e3).toFixed(1)} s`;

/** Each load's requests a second. */
async function ratesOf(loads, forMs) {
  const [startMs, before] = [nowMs(), loads.map((load) => load.requests())];
  await sleep(forMs);
  return loads.map((load, index) => ((load.requests() - before[index]) * 1e3) / (nowMs() - startMs));
}

async function timeUntil(what, probe) {
  const startMs = nowMs();
  await until(what, probe, 20_000);
  return nowMs() - startMs;
}

/** The disk's speed drifts, so the pod runs alone just before and just after. */
async function round({ pod, container, podFile, yarnFile, isCapped }, how) {
  const reader = useDisk(pod.container, podFile);
  const [before] = await ratesOf([reader], ALONE_MS);
  const yarn = useDisk(container, yarnFile, how);
  const capMs = await timeUntil('a cap', isCapped);
  const [capped, yarnRate] = await ratesOf([reader, yarn], CAPPED_MS);
  await reader.stop();
  const liftMs = await timeUntil('the cap to be lifted', () => !isCapped());
  await yarn.stop();
  const again = useDisk(pod.container, podFile);
  const [after] = await ratesOf([again], ALONE_MS);
  await again.stop();
  return { share: capped / mean([before, after]), yarnRate, capMs, liftMs };
}

async function unmanaged({ pod, container, podFile, yarnFile }, how) {
  const reader = useDisk(pod.container, podFile);
  const [alone] = await ratesOf([reader], ALONE_MS);
  const yarn = useDisk(container, yarnFile, how);
  await sleep(200);
  const [beside, yarnRate] = await ratesOf([reader, yarn], ALONE_MS);
  await Promise.all([reader.stop(), yarn.stop()]);
  return { share: beside / alone, yarnRate };
}

/** The pod starts bulk readers of its own, while YARN reads at a modest pace. Returns how often YARN was capped. */
async function ownTrouble({ pod, container, podFile, yarnFile }, daemon) {
  const episodes = () => daemon.events('pressure_started').filter(({ resource }) => resource === 'disk').length;
  const before = episodes();
  const loads = [useDisk(pod.container, podFile), useDisk(container, yarnFile, { ...BULK, threads: 1, pauseMs: 20 })];
  const [alone] = await ratesOf(loads, 2 * ALONE_MS);
  loads.push(useDisk(pod.container, yarnFile, BULK));
  const [troubled] = await ratesOf(loads, CAPPED_MS);
  await Promise.all(loads.map((load) => load.stop()));
  return { caps: episodes() - before, share: troubled / alone };
}

export async function disk(judge) {
  const folder = diskFolder();
  const [pod, container, device] = [makePod(), makeContainer(), diskOf(folder)];
  const isCapped = () => 'rbps' in capsOf(isV2 ? new Cgroup('/hadoop-yarn') : container, device);
  const scene = {
    pod,
    container,
    isCapped,
    podFile: dataFile(folder, 'pod', 64),
    yarnFile: dataFile(folder, 'yarn', 256),
  };
  const bare = [];
  for (const [, how] of NEIGHBOURS) bare.push(await unmanaged(scene, how));

  const daemon = await startDaemon();
  const rows = [];
  for (const [index, [name, how]] of NEIGHBOURS.entries()) {
    const runs = [];
    for (let count = 0; count < ROUNDS; count++) runs.push(await round(scene, how));
    const all = (field) => runs.map((run) => run[field]);
    const share = mean(all('share'));
    const mib = (rate) => `${((rate * how.blockBytes) / 2 ** 20).toFixed(0)} MiB/s`;
    judge(`A disk-bound pod’s rate over alone, beside ${name}`, '≥ 85%', percent(share), share >= 0.85);
    rows.push([
      name,
      percent(bare[index].share),
      `${percent(share)} (${percent(Math.min(...all('share')))} to ${percent(Math.max(...all('share')))})`,
      `${mib(mean(all('yarnRate')))} of ${mib(bare[index].yarnRate)}`,
      ...['capMs', 'liftMs'].map((field) => seconds(Math.max(...all(field)))),
    ]);
  }
  const own = await ownTrouble(scene, daemon);
  judge('Disk caps when the pod’s trouble is its own', 'none', String(own.caps), own.caps === 0);
  await daemon.stop();
  await clearNode();
  clearState();
  return [
    ['A disk-bound pod beside', 'Unmanaged', 'With cotenant', 'YARN keeps', 'Capped, worst', 'Lifted, worst'],
    ...rows,
    ['its own bulk readers', '', percent(own.share), `${own.caps} caps`, '', ''],
  ];
}

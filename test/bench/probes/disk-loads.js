// Kinds of pod beside YARN's bulk I/O. The disk's own speed drifts, so both sides are measured alone around each run.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { clearNode, makeContainer, makePod } from '../../rigs/cgroups.js';
import { diskFolder, diskOf } from '../../rigs/disks.js';
import { BULK, dataFile, diskCommand, useDisk } from '../../rigs/loads/disk-loads.js';
import { startIn } from '../../rigs/loads.js';
import { mean, nowMs } from '../statistics.js';
import { contendersFor, MIB, ONSET_MS, READER, ratesOver, rowOf } from './disk-contest.js';

const WATCH_MS = 15_000;
const ALONE_MS = 1500;
const CHECKPOINT = { takesMs: 2000, everyMs: 20_000, count: 2, fileMib: 256 };
const SPILL = { spills: true, blockBytes: MIB };

async function alone(cgroup, file, how, forMs = ALONE_MS) {
  const load = useDisk(cgroup, file, how);
  await sleep(200);
  const [rate] = await ratesOver(forMs, load.requests);
  await load.stop();
  return rate;
}

/** Buffered, a file at a time, each with its fsync. */
async function checkpointMs(cgroup, folder, files) {
  const startMs = nowMs();
  const write = `dd if=/dev/zero of=${folder}/checkpoint bs=1M count=${CHECKPOINT.fileMib} conv=fsync,notrunc status=none`;
  await startIn(cgroup, ['sh', '-c', `for n in $(seq ${files}); do ${write}; done`]).exited;
  return nowMs() - startMs;
}

/** `aloneRate` is its rate without YARN, and `beside` runs it with YARN and gives both rates. */
const reading = (how, isPaced) => ({
  aloneRate: ({ pod, podFile }) => (isPaced ? how.bytesPerSecond / how.blockBytes : alone(pod, podFile, how)),
  async beside({ pod, podFile }, yarn) {
    const load = useDisk(pod, podFile, how);
    // What a loader misses at the start it has missed, so it is measured from then.
    await sleep(isPaced ? 0 : ONSET_MS);
    const rates = await ratesOver(isPaced ? 2 * WATCH_MS : WATCH_MS, load.requests, yarn.requests);
    await load.stop();
    return rates;
  },
});

const checkpointing = (files) => ({
  aloneRate: async ({ pod, folder }) => 1 / (await checkpointMs(pod, folder, files)),
  async beside({ pod, folder }, yarn) {
    const times = [];
    const [yarnRate] = await ratesOver(async () => {
      for (let count = 0; count < CHECKPOINT.count; count++) {
        times.push(await checkpointMs(pod, folder, files));
        await sleep(CHECKPOINT.everyMs - times.at(-1));
      }
    }, yarn.requests);
    return [1 / mean(times), yarnRate];
  },
});

async function runOnce(files, { pod: use, yarn: how = BULK, aloneMs }, { lines = [], start }) {
  const container = makeContainer();
  const node = { ...files, pod: makePod().container };
  const measureAlone = async () => [await use.aloneRate(node), await alone(container, node.yarnFile, how, aloneMs)];
  const settle = () => execFileSync('sh', ['-c', `rm -f ${node.yarnFile}.*; sync -f ${node.folder}`]);
  const before = await measureAlone();
  settle();
  const stop = await start?.();
  const { argv, requests } = diskCommand(node.yarnFile, how);
  const load = startIn(container, ['sh', '-c', [...lines, `exec ${argv.join(' ')}`].join('\n')]);
  await sleep(2500);
  const rates = await use.beside(node, { requests });
  await load.stop();
  await stop?.();
  settle();
  await container.remove();
  const podAfter = await use.aloneRate(node);
  await clearNode();
  return { pod: rates[0] / mean([before[0], podAfter]), yarn: rates[1] / before[1] };
}

export async function diskLoads(judge, { rounds = 2 }) {
  const folder = diskFolder();
  const files = { folder, podFile: dataFile(folder, 'pod', 256), yarnFile: dataFile(folder, 'yarn', 256) };
  const cgroup = makePod().container;
  const bulkBytesPerSecond = (await alone(cgroup, files.yarnFile, BULK, 3000)) * BULK.blockBytes;
  await checkpointMs(cgroup, folder, 1);
  const checkpointFiles = Math.max(1, Math.round((4 * CHECKPOINT.takesMs) / (await checkpointMs(cgroup, folder, 4))));
  console.log(
    `YARN alone reads ${Math.round(bulkBytesPerSecond / MIB)} MiB/s; a checkpoint is ${checkpointFiles * CHECKPOINT.fileMib} MiB`,
  );
  const loader = { ...READER, threads: 4, bytesPerSecond: bulkBytesPerSecond / 10 };
  const cases = [
    { title: 'A data loader that needs a tenth', pod: reading(loader, true), targets: { pod: 0.99, yarn: 0.7 } },
    { title: 'One reader, flat out', pod: reading(READER), targets: { pod: 0.85, yarn: 0.1 } },
    { title: 'A checkpoint', pod: checkpointing(checkpointFiles), targets: { pod: 1 / 1.15, yarn: 0.75 } },
    {
      title: 'One reader, beside a buffered writer',
      pod: reading(READER),
      yarn: SPILL,
      aloneMs: 8000,
      targets: { pod: 0.75 },
    },
  ];
  const contenders = contendersFor(diskOf(folder), bulkBytesPerSecond);
  const rows = [];
  for (const one of cases)
    rows.push(await rowOf(one, contenders, rounds, judge, (contender) => runOnce(files, one, contender)));
  return { table: [['The pod; YARN, of their rates alone', ...contenders.map(({ title }) => title)], ...rows] };
}

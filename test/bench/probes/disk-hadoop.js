// One reader, flat out, beside real containers that use a real HDFS, and beside a real Spark job that shuffles and spills.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, makePod } from '../../rigs/cgroups.js';
import { submitSparkSort } from '../../rigs/cluster/frameworks.js';
import { diskFolder, diskOf } from '../../rigs/disks.js';
import { dataFile, useDisk } from '../../rigs/loads/disk-loads.js';
import { startIn } from '../../rigs/loads.js';
import { startHdfs } from '../../rigs/servers/hdfs.js';
import { until } from '../../rigs/wait.js';
import { Stage } from '../contest/stage.js';
import { mean, nowMs } from '../statistics.js';
import { contendersFor, MIB, ONSET_MS, READER, ratesOver, rowOf, withDaemon } from './disk-contest.js';

const START_MS = 60_000;
const WATCH_MS = 12_000;
// Writes have to pass the kernel's threshold for dirty pages, a tenth of the memory, before any reaches the disk.
const FILES = { read: 8, write: 32 };
const SORT_MIB = 2048;

/** Each of these runs YARN's job, and gives its rate and the pod's. `failures` gains a line for each that went wrong. */
const usingHdfs =
  (mode) =>
  async ({ stage, hdfs, failures }, requests, readerPid) => {
    const { argv, mebibytes, finish } = hdfs.load(mode, FILES[mode]);
    const uncacher = mode === 'read' && startIn(stage.servers, hdfs.uncacher);
    stage.request(1, `exec ${argv.map((word) => `'${word}'`).join(' ')}`);
    // The idle class can starve a client before its first byte. That is a rate of 0, and it can end only once the pod pauses.
    const startByMs = nowMs() + START_MS;
    await until('the client', () => mebibytes() > 0 || (readerPid && nowMs() > startByMs), 2 * START_MS);
    const isStarved = mebibytes() === 0;
    await sleep(ONSET_MS);
    const [pod, yarn] = await ratesOver(
      async () => {
        for (let ms = 0; ms < WATCH_MS; ms += 2000) {
          const [seconds] = await Promise.all([hdfs.secondsSinceHeartbeat(), sleep(2000)]);
          if (seconds > 10) failures.push(`a heartbeat was ${seconds} s old`);
        }
      },
      requests,
      mebibytes,
    );
    finish();
    if (isStarved) process.kill(readerPid, 'SIGSTOP');
    await until('the client to end', () => stage.outstanding === 0, 120_000);
    if (isStarved) process.kill(readerPid, 'SIGCONT');
    if (uncacher) await uncacher.stop();
    const { exitStatus } = stage.job.finished.at(-1);
    if (exitStatus !== 0) failures.push(`a client exited ${exitStatus}`);
    return { pod, yarn };
  };

/** The job may fail no task, so one that finishes has failed none. */
async function sorting({ stage, failures }, requests) {
  const job = submitSparkSort(stage.cluster, SORT_MIB);
  await job.started();
  let result;
  const [pod] = await ratesOver(async () => {
    result = await job.finish();
  }, requests);
  if (result.bytes !== SORT_MIB * MIB || result.spilledBytes === 0) failures.push(JSON.stringify(result));
  return { pod, yarn: (SORT_MIB * 1e3) / result.tookMs };
}

export async function diskHadoop(judge, { rounds = 1 }) {
  const folder = diskFolder();
  const podFile = dataFile(folder, 'pod', 256);
  const stage = await Stage.start({ 'yarn.nodemanager.local-dirs': join(folder, 'local') });
  const hdfs = await startHdfs(folder, stage.servers.enter);
  hdfs.fill(FILES.read);
  const rig = { stage, hdfs, failures: [] };
  const settle = async () => {
    await clearNode();
    execFileSync('sync', ['-f', folder]);
  };
  const runOnce = async (run, aloneRate, { lines, start }) => {
    stage.admitTo(Cgroup.make('/hadoop-yarn'), lines);
    const reader = useDisk(makePod().container, podFile, READER);
    const stop = await start?.({ 'yarn.resourceManagers': [stage.cluster.rmUrl] });
    const [before] = await ratesOver(2000, reader.requests);
    const { pod, yarn } = await run(rig, reader.requests, reader.pid);
    await stop?.();
    execFileSync('sync', ['-f', folder]);
    const [after] = await ratesOver(2000, reader.requests);
    await settle();
    return { pod: pod / mean([before, after]), yarn: yarn / aloneRate };
  };
  const cases = [
    { title: 'HDFS reads', run: usingHdfs('read') },
    { title: 'HDFS writes', run: usingHdfs('write') },
    { title: 'Spark’s shuffle and spills', run: sorting },
  ];
  const rows = [];
  let contenders;
  for (const { title, run } of cases) {
    stage.admitTo(Cgroup.make('/hadoop-yarn'));
    // The first run warms the servers, and has the hypervisor supply the memory for the cache.
    await run(rig, () => 0);
    const { yarn: aloneRate } = await run(rig, () => 0);
    await settle();
    contenders = [
      ...contendersFor(diskOf(folder), aloneRate * MIB),
      withDaemon('cotenant, disk.dataNode', { 'disk.dataNode': true }),
    ];
    const row = { title: `${title} (${Math.round(aloneRate)} MiB/s alone)`, targets: { pod: 0.75 } };
    rows.push(await rowOf(row, contenders, rounds, judge, (contender) => runOnce(run, aloneRate, contender)));
  }
  judge(
    'Failures of jobs, pipelines and heartbeats',
    'none',
    rig.failures.join('; ') || 'none',
    rig.failures.length === 0,
  );
  await hdfs.stop();
  await stage.stop();
  return { table: [['The pod; YARN, of their rates alone', ...contenders.map(({ title }) => title)], ...rows] };
}

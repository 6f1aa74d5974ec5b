// The time from when a burst is due to the write of a lower quota, as inotify reports it to another process.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, isV2, makeContainer, makePod } from '../../rigs/cgroups.js';
import { clearState } from '../../rigs/daemon.js';
import { KubeScene } from '../../rigs/kubernetes/kube-scene.js';
import { LOAD, spin, startIn, train } from '../../rigs/loads.js';
import { nowMs, percentile } from '../statistics.js';
import { ms } from '../text.js';
import { gather, TENFOLD, USUAL } from './crowd.js';
import { startHindrances } from './hindrances.js';

// A prime, so that bursts meet ticks, periods and the daemon's timers at every phase.
const RHYTHM = { burstMs: 200, everyMs: 463 };
const BURSTS = { ebpf: 110, psi: 35 };
const CUT_CORES = 1.5;
const LEAD_MS = 2;

/** With the greatest weight, so that its own wait for a CPU adds little. */
function watchQuota() {
  const [own, writes] = [Cgroup.make('/observer'), []];
  own.weight = isV2 ? 10_000 : 262_144;
  const watcher = startIn(own, [LOAD, 'watch', new Cgroup('/hadoop-yarn').quotaFile]);
  createInterface({ input: watcher.stdout }).on('line', (line) => {
    const [atMs, quotaUs] = line.split(' ').map(Number);
    writes.push({ atMs, isCut: quotaUs > 0 && quotaUs <= CUT_CORES * 100_000 });
  });
  return { writes, stop: watcher.stop };
}

/** A burst that finds the last one's limit still in force says nothing, and one that is never cut is Infinity. */
function timesOf(bursts, writes) {
  const fresh = bursts.filter(({ startMs }) => !writes.findLast(({ atMs }) => atMs < startMs)?.isCut);
  const times = fresh.map(({ startMs, lengthMs }) => {
    const endMs = startMs + lengthMs;
    const cut = writes.find(({ atMs, isCut }) => isCut && atMs >= startMs && atMs < endMs);
    const lifting = writes.find(({ atMs, isCut }) => !isCut && atMs >= endMs);
    return [(cut?.atMs ?? Infinity) - startMs, (lifting?.atMs ?? Infinity) - endMs];
  });
  return { cuts: times.map(([cut]) => cut), liftings: times.map(([, lifting]) => lifting) };
}

/** The trainer moves on to the next of `pods` after each burst. */
async function measure(scene, pods, sensor, isHindered) {
  let trainer;
  const nextBurst = () => {
    const lastMs = trainer?.bursts.at(-1)?.startMs;
    return lastMs && sleep(RHYTHM.everyMs - ((nowMs() - lastMs + LEAD_MS) % RHYTHM.everyMs));
  };
  const hindrances = isHindered ? await startHindrances(scene, nextBurst) : undefined;
  const settings = {
    'cpu.prevent': false,
    // Its ceiling would stand between bursts.
    'batch.enabled': false,
    'log.level': 'debug',
    'cpu.sensor': sensor === 'ebpf' ? 'auto' : sensor,
    ...hindrances?.settings,
  };
  const daemon = await scene.start(settings, { prefix: Cgroup.make('/cotenant.slice').enter });
  if ((await daemon.status()).sensor.name !== sensor) throw new Error(`the sensor is not ${sensor}`);
  await sleep(5000);
  const { writes, stop } = watchQuota();
  trainer = train(pods[0].container, RHYTHM);
  for (let count = 1; count <= BURSTS[sensor] + 1; count++) {
    await trainer.reach(count);
    if (pods.length > 1) pods[count % pods.length].container.admit(trainer.pid);
    await hindrances?.scrape();
  }
  await Promise.all([trainer.stop(), stop()]);
  await daemon.stop();
  hindrances?.stop();
  clearState();
  const isForBurst = (_, index, all) =>
    index > 0 && all[index - 1].verdicts?.some((one) => pods.some(({ path }) => path === one.pod));
  const cutsAndTimes = daemon.logs.filter(({ event }) => event === 'limit_changed' || event === 'reacted');
  const afterLoss = cutsAndTimes.filter(isForBurst).flatMap(({ afterMs }) => afterMs ?? []);
  const times = timesOf(trainer.bursts.slice(0, BURSTS[sensor]), writes);
  if (times.cuts.length < BURSTS[sensor] / 4) console.log(`only ${times.cuts.length} bursts found the limit lifted`);
  return { sensor, ...times, afterLoss, hindrances: hindrances?.counts };
}

export async function reaction(judge, { only = ['ebpf', 'psi'] }) {
  const [scene, results] = [await new KubeScene().setUp(), {}];
  // So many that each has been forgotten by its next burst, and has to be searched for.
  const strangers = Array.from({ length: 30 }, () => makePod());
  const run = async (name, pods, isHindered) => {
    const load = spin(makeContainer(), 4);
    if (only.includes('ebpf')) results[`eBPF${name}`] = await measure(scene, pods, 'ebpf', isHindered);
    if (only.includes('psi')) results[`PSI${name}`] = await measure(scene, pods, 'psi', isHindered);
    await load.stop();
  };
  await gather(USUAL, scene);
  await run('', [strangers[0]]);
  await run(', hindered', [strangers[0]], true);
  await run(', a new pod each time', strangers);
  await gather({ pods: TENFOLD.pods - USUAL.pods, containers: TENFOLD.containers - USUAL.containers });
  await run(', that and ten times the cgroups', strangers);
  await scene.kube.stop();
  await clearNode();

  const rows = Object.entries(results).map(([name, { sensor, cuts, liftings, afterLoss }]) => {
    const [p50, p99] = [0.5, 0.99].map((fraction) => percentile(cuts, fraction));
    const most = sensor === 'ebpf' ? 6 : 60;
    judge(`Burst to quota, ${name}: p50`, `≤ ${most} ms`, ms(p50), p50 <= most);
    if (sensor === 'ebpf') judge('… p99', '≤ 12 ms', ms(p99), p99 <= 12);
    const times = [p50, percentile(cuts, 0.9), p99, percentile(afterLoss, 0.99), percentile(liftings, 0.5)];
    return [name, cuts.length, ...times.map(ms)];
  });
  return {
    table: [['Sensor', 'Bursts', 'Cut, p50', 'p90', 'p99', 'From first loss, p99', 'Lifted, p50'], ...rows],
    results,
  };
}

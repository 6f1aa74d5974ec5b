// What the daemon itself uses, with a real API server and ResourceManager, and a scrape every 15 s.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, makeContainer, makePod } from '../../rigs/cgroups.js';
import { clearState, fetchText } from '../../rigs/daemon.js';
import { startYarn } from '../../rigs/hadoop.js';
import { KubeScene } from '../../rigs/kubernetes/kube-scene.js';
import { spin } from '../../rigs/loads.js';
import { nowMs, sum } from '../statistics.js';
import { percent } from '../text.js';
import { startChurn } from './churn.js';
import { gather, TENFOLD, USUAL } from './crowd.js';

// V8 makes its last full collections about half a minute after the start.
const WARM_MS = 40_000;
const SCRAPE_MS = 15_000;
// A minute holds one scan of all cgroups.
const SCRAPES = 4;
// Either would end the pressure.
const PRESSED = { 'cpu.prevent': false, 'batch.enabled': false };
const PSI = { 'cpu.sensor': 'psi' };
const HEADS = ['Of one core', 'Wake-ups a second', 'Mean length', 'Resident; anonymous'];

const fieldOf = (file, name) => Number(RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(file, 'utf8'))[1]);

/** Of all its threads. Each time that one goes to sleep ends a wake-up. */
const wakeupsOf = (pid) =>
  sum(
    readdirSync(`/proc/${pid}/task`).map((id) => fieldOf(`/proc/${pid}/task/${id}/status`, 'voluntary_ctxt_switches')),
  );

async function start({ scene, cluster }, settings, main) {
  const own = Cgroup.make('/cotenant.slice');
  const from = { atMs: nowMs(), usedMs: own.usageMs, wakeups: 0 };
  const daemon = await scene.start(
    { 'yarn.resourceManagers': [cluster.rmUrl], ...settings },
    { prefix: own.enter, command: main && [process.execPath, main] },
  );
  const { name } = (await daemon.status()).sensor;
  if (name !== (settings['cpu.sensor'] ?? 'ebpf')) throw new Error(`the sensor is ${name}`);
  const read = () => ({ atMs: nowMs(), usedMs: own.usageMs, wakeups: wakeupsOf(daemon.pid) });
  const since = (before) => {
    const now = read();
    const [spanMs, usedMs, wakeups] = ['atMs', 'usedMs', 'wakeups'].map((key) => now[key] - before[key]);
    const [residentMib, anonMib] = ['VmRSS', 'RssAnon'].map((key) => fieldOf(`/proc/${daemon.pid}/status`, key) / 1024);
    return {
      cores: usedMs / spanMs,
      perSecond: (wakeups * 1e3) / spanMs,
      meanMs: usedMs / wakeups,
      residentMib,
      anonMib,
    };
  };
  await sleep(WARM_MS);
  return {
    atStart: since(from),
    status: daemon.status,
    async watch() {
      const before = read();
      for (let count = 0; count < SCRAPES; count++) await Promise.all([fetchText('/metrics'), sleep(SCRAPE_MS)]);
      return since(before);
    },
    stop: () => daemon.stop().then(clearState),
  };
}

async function onCrowdedNode(measure) {
  const [scene, cluster] = await Promise.all([new KubeScene().setUp(), startYarn()]);
  await gather(USUAL, scene);
  spin(makeContainer(), 1);
  const results = await measure({ scene, cluster });
  await Promise.all([scene.kube.stop(), cluster.stop()]);
  await clearNode();
  const rows = Object.entries(results).map(([name, { cores, perSecond, meanMs, residentMib, anonMib }]) => [
    name,
    percent(cores, 2),
    perSecond.toFixed(0),
    `${meanMs.toFixed(2)} ms`,
    `${residentMib.toFixed(0)}; ${anonMib.toFixed(0)} MiB`,
  ]);
  return { table: [['250 pods and 100 containers', ...HEADS], ...rows], results };
}

/** With default settings, beside any other builds. */
export const cost = (judge, { builds }) =>
  onCrowdedNode(async (node) => {
    const results = {};
    for (const [name, main] of [['cotenant', undefined], ...Object.entries(builds)]) {
      const daemon = await start(node, {}, main);
      results[`The first 40 s, ${name}`] = daemon.atStart;
      results[`At rest, ${name}`] = await daemon.watch();
      const churn = startChurn(node.scene);
      results[`Bursts and churn, ${name}`] = await daemon.watch();
      await Promise.all([churn.stop(), daemon.stop()]);
    }
    for (const load of ['At rest', 'Bursts and churn']) {
      const { cores, residentMib } = results[`${load}, cotenant`];
      judge(`${load}: resident`, '≤ 75 MiB', `${residentMib.toFixed(0)} MiB`, residentMib <= 75);
      for (const name of Object.keys(builds)) {
        const share = cores / results[`${load}, ${name}`].cores;
        judge(`${load}: CPU time, of ${name}’s`, '≤ a third', percent(share, 0), share <= 1 / 3);
      }
    }
    return results;
  });

/** Without eBPF, under constant pressure, and among ten times the cgroups. */
export const costLimits = (judge) =>
  onCrowdedNode(async (node) => {
    const run = async (settings) => {
      const daemon = await start(node, settings);
      const [before, figures, { cpu }] = [await daemon.status(), await daemon.watch(), await daemon.status()];
      await daemon.stop();
      const pressed = ((cpu.pressureSeconds - before.cpu.pressureSeconds) * 1e3) / (SCRAPES * SCRAPE_MS);
      if (settings['cpu.prevent'] === false && pressed < 0.9)
        throw new Error(`the pressure lasted only ${percent(pressed)}`);
      return figures;
    };
    const results = { 'At rest, eBPF': await run({}), 'At rest, PSI': await run(PSI) };
    const [busy, more] = [spin(makePod().container, 2), spin(makeContainer(), 3)];
    results['Constant pressure, eBPF'] = await run(PRESSED);
    results['Constant pressure, PSI'] = await run({ ...PRESSED, ...PSI });
    await Promise.all([busy.stop(), more.stop()]);
    await gather({ pods: TENFOLD.pods - USUAL.pods, containers: TENFOLD.containers - USUAL.containers });
    results['Ten times as many, eBPF'] = await run({});
    results['Ten times as many, PSI'] = await run(PSI);

    for (const [name, { cores }] of Object.entries(results)) {
      const base = results[name.replace('Ten times as many', 'At rest')].cores;
      const most = name.startsWith('Ten') ? 10 * base : name === 'At rest, eBPF' ? 0.01 : 0.03;
      judge(`${name}: share of a core`, `≤ ${percent(most)}`, percent(cores, 2), cores <= most);
    }
    return results;
  });

// What the daemon itself uses, with a real API server and ResourceManager, and a scrape every 15 s.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, makeContainer, makePod } from '../../rigs/cgroups.js';
import { clearState, fetchText } from '../../rigs/daemon.js';
import { startYarn } from '../../rigs/hadoop.js';
import { KubeScene } from '../../rigs/kube-scene.js';
import { spin } from '../../rigs/loads.js';
import { nowMs } from '../statistics.js';
import { percent } from '../text.js';
import { gather, TENFOLD, USUAL } from './crowd.js';

// V8 makes its last full collections about half a minute after the start.
const WARM_MS = 40_000;
const SCRAPE_MS = 15_000;
// With the warm-up, long enough to hold one scan of all cgroups.
const SCRAPES = 2;
// Either would end the pressure.
const PRESSED = { 'cpu.prevent': false, 'batch.enabled': false };
const PSI = { 'cpu.sensor': 'psi' };

async function measure(scene, settings) {
  const own = Cgroup.make('/cotenant.slice');
  const daemon = await scene.start(settings, { prefix: own.enter });
  await sleep(WARM_MS);
  const [startMs, usedMs, before] = [nowMs(), own.usageMs, await daemon.status()];
  for (let count = 0; count < SCRAPES; count++) await Promise.all([fetchText('/metrics'), sleep(SCRAPE_MS)]);
  const [spanMs, cpuMs, { cpu, sensor }] = [nowMs() - startMs, own.usageMs - usedMs, await daemon.status()];
  const residentMib = /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${daemon.pid}/status`, 'utf8'))[1] / 1024;
  await daemon.stop();
  clearState();
  const pressed = ((cpu.pressureSeconds - before.cpu.pressureSeconds) * 1e3) / spanMs;
  if (sensor.name !== (settings['cpu.sensor'] ?? 'ebpf')) throw new Error(`the sensor is ${sensor.name}`);
  if (settings['cpu.prevent'] === false && pressed < 0.9)
    throw new Error(`the pressure lasted only ${percent(pressed)}`);
  return { cores: cpuMs / spanMs, residentMib, pressed };
}

export async function cost(judge) {
  const [scene, cluster] = await Promise.all([new KubeScene().setUp(), startYarn()]);
  const run = (settings) => measure(scene, { 'yarn.resourceManagers': [cluster.rmUrl], ...settings });
  await gather(USUAL, scene);
  spin(makeContainer(), 1);
  const results = { 'At rest, eBPF': await run(), 'At rest, PSI': await run(PSI) };

  const [busy, more] = [spin(makePod().container, 2), spin(makeContainer(), 3)];
  results['Constant pressure, eBPF'] = await run(PRESSED);
  results['Constant pressure, PSI'] = await run({ ...PRESSED, ...PSI });
  await Promise.all([busy.stop(), more.stop()]);

  await gather({ pods: TENFOLD.pods - USUAL.pods, containers: TENFOLD.containers - USUAL.containers });
  results['Ten times as many, eBPF'] = await run();
  results['Ten times as many, PSI'] = await run(PSI);
  await Promise.all([scene.kube.stop(), cluster.stop()]);
  await clearNode();

  for (const [name, { cores, residentMib }] of Object.entries(results)) {
    const base = results[name.replace('Ten times as many', 'At rest')].cores;
    const most = name.startsWith('Ten') ? 10 * base : name === 'At rest, eBPF' ? 0.01 : 0.03;
    judge(`${name}: share of a core`, `≤ ${percent(most)}`, percent(cores, 2), cores <= most);
    if (name.startsWith('At rest'))
      judge('… resident', '≤ 100 MiB', `${residentMib.toFixed(0)} MiB`, residentMib <= 100);
  }
  const rows = Object.entries(results).map(([name, { cores, residentMib, pressed }]) => [
    name,
    percent(cores, 2),
    `${residentMib.toFixed(0)} MiB`,
    percent(pressed, 0),
  ]);
  return { table: [['250 pods and 100 containers', 'Of one core', 'Resident', 'Under pressure'], ...rows], results };
}

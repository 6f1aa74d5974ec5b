// Runs in a guest with 32 CPUs, two to a core. An isolated partition has no balancer, so threads stay where they are put.
import '../rigs/guest/whole-guest.js';
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { test } from 'node:test';
import { FIRST_POD_SLOT, RunQueueProbe, YARN_SLOT } from '../../dist/kernel/runqueue-probe.js';
import { monotonicMs } from '../../dist/model/units.js';
import { until } from '../rigs/wait.js';

const { Cgroup } = await import('../rigs/cgroups.js');
const { spin } = await import('../rigs/loads.js');

const SLOW_MS = 300_000;
const WATCH_MS = 5000;
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => from + at);
// Both sockets.
const PARTITION = range(8, 23);
const node = Cgroup.make('/isolated');
node.write('cpuset.cpus', PARTITION.join());
node.write('cpuset.cpus.partition', 'isolated');
const probe = new RunQueueProbe({ lossUs: 2000, windowUs: 20_000 });

/** Each of `podCpus` gets two threads of the pod's, which may use all the `allowed`. Returns cores. */
async function measure({ podCpus, yarnCpus, allowed, threads = 2 }) {
  const [pod, yarn] = ['pod', 'yarn'].map((name) => Cgroup.make(`${node.path}/${name}`));
  probe.assign(statSync(pod.folders[0]).ino, FIRST_POD_SLOT);
  probe.assign(statSync(yarn.folders[0]).ino, YARN_SLOT);
  probe.forgetRecalled();
  const loads = podCpus.flatMap((cpu) => range(1, threads).map(() => spin(pod, 1, cpu)));
  const all = [...loads, ...yarnCpus.map((cpu) => spin(yarn, 1, cpu))];
  const spins = ({ pid }) => execFileSync('cat', [`/proc/${pid}/comm`], { encoding: 'utf8' }) === 'load\n';
  for (const load of all) await until('a load', () => spins(load), SLOW_MS, 500);
  for (const { pid } of loads)
    execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', allowed.join(), `${pid}`]);

  const read = () => probe.advance(FIRST_POD_SLOT + 1, new Set([FIRST_POD_SLOT])).get(FIRST_POD_SLOT);
  read();
  const [startMs, siblingUs, usedMs] = [monotonicMs(), probe.siblingUs(monotonicMs()), pod.usageMs];
  await until('the pod to have run', () => pod.usageMs - usedMs >= WATCH_MS * podCpus.length, SLOW_MS, 1000);
  const [{ behindYarnUs, runUs }, spanUs] = [read(), (monotonicMs() - startMs) * 1e3];
  const sibling = (probe.siblingUs(monotonicMs()) - siblingUs) / spanUs;
  for (const cgroup of [pod, yarn]) cgroup.write('cgroup.kill', 1);
  await Promise.all(all.map(({ exited }) => exited));
  await Promise.all([pod.remove(), yarn.remove()]);
  return { blamed: behindYarnUs / spanUs, run: runUs / spanUs, sibling };
}

function assertNear(t, figures, expected) {
  t.diagnostic(JSON.stringify(figures));
  for (const [key, cores] of Object.entries(expected))
    assert.ok(Math.abs(figures[key] - cores) <= 0.05 + 0.25 * cores, `${key} is ${figures[key]} cores, not ${cores}`);
}

test('six stacked threads beside six CPUs of YARN’s lose six cores to it', async (t) => {
  const figures = await measure({ podCpus: range(10, 15), yarnCpus: range(16, 21), allowed: range(10, 21) });
  assertNear(t, figures, { blamed: 6, run: 6, sibling: 0 });
});

test('they lose no more than the two CPUs that YARN holds', async (t) => {
  const figures = await measure({ podCpus: range(10, 15), yarnCpus: range(16, 17), allowed: range(10, 17) });
  assertNear(t, figures, { blamed: 2 });
});

test('two stacked threads lose no more than two cores', async (t) => {
  const figures = await measure({ podCpus: range(14, 15), yarnCpus: range(16, 21), allowed: range(14, 21) });
  assertNear(t, figures, { blamed: 2 });
});

test('nothing is blamed while a CPU that the pod may use lies idle', async (t) => {
  const figures = await measure({ podCpus: range(14, 15), yarnCpus: range(16, 17), allowed: range(14, 18) });
  assertNear(t, figures, { blamed: 0, run: 2 });
});

test('nothing is blamed for CPUs that the pod may not use', async (t) => {
  const figures = await measure({ podCpus: range(14, 15), yarnCpus: range(16, 17), allowed: range(14, 15) });
  assertNear(t, figures, { blamed: 0, run: 2 });
});

test('a pod’s time beside YARN on one core is counted, although neither ever leaves its CPU', async (t) => {
  const figures = await measure({ podCpus: [10, 12, 14], yarnCpus: [11, 13, 17], allowed: [10, 12, 14], threads: 1 });
  assertNear(t, figures, { sibling: 2, run: 3, blamed: 0 });
});

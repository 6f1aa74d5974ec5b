import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Cgroup, isEmulated, makeContainer, makePod } from '../rigs/cgroups.js';
import { LOAD, spin, startIn } from '../rigs/loads.js';
import { cleanUpAfterEach, startWithSensor, throttlesAndLifts } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const CPUS = /Cpus_allowed_list:\s*(\d+)[,-](\d+)/.exec(readFileSync('/proc/self/status', 'utf8')).slice(1);

test('hooks that cost too much are dropped, with the reason, and pods are still protected', async (t) => {
  const [pod, container] = [makePod(), makeContainer()];
  const daemon = await startWithSensor(t, 'ebpf');
  if (!daemon) return;
  // Processes that do nothing but wake each other.
  const storms = CPUS.map((cpu) => startIn(pod.container, ['taskset', '-c', cpu, LOAD, 'volley', 600]));
  await until(
    'the warning',
    () => daemon.said(/hooks took \d+% of the node’s CPU time/).length > 0,
    isEmulated ? 180_000 : undefined,
    500,
  );
  assert.notEqual((await daemon.status()).sensor.name, 'ebpf');
  assert.equal(await daemon.metric('cotenant_cpu_sensor_degraded'), 1);
  await Promise.all(storms.map(({ stop }) => stop()));
  spin(container, 4);
  await throttlesAndLifts({ pod, yarn: new Cgroup('/hadoop-yarn') });
});

// The main job, for a program that was installed: it senses by eBPF, throttles YARN for a pod, and explains itself.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { STATE_DIR, startDaemon } from '../daemon.js';
import { spin } from '../loads.js';
import { busyNode, untilFloor } from '../scene.js';
import { until } from '../wait.js';

/** `command` is the argv of the installed program. The daemon is left running, with YARN at the floor. */
export async function assertProtects(command, settings = { stateDir: STATE_DIR }) {
  const ask = (...args) => execFileSync(command[0], [...command.slice(1), ...args], { encoding: 'utf8' });
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon({ 'cpu.prevent': false, ...settings }, { command });
  assert.deepEqual((await daemon.status()).sensor.passedOver, []);
  spin(pod.container, 2);
  await untilFloor(yarn);
  const trace = await until('a trace', async () => (await daemon.status()).trace);
  await until('its replay', () => /reproduces all [1-9]/.test(ask('replay', trace)));
  assert.match(ask('report', trace, '--output', '-'), /uPlot/);
  assert.match(ask('status'), /Harmed/);
  return { daemon, yarn };
}

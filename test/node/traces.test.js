// What the daemon records of real pressure, replay must decide again.
import assert from 'node:assert/strict';
import { existsSync, statSync } from 'node:fs';
import { test } from 'node:test';
import { Cgroup, makeContainer } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { diskFolder } from '../rigs/disks.js';
import { BULK, dataFile, useDisk } from '../rigs/loads/disk-loads.js';
import { spin, startIn } from '../rigs/loads.js';
import { fill, hold, smallNode } from '../rigs/memory.js';
import { busyNode, cleanUpAfterEach, untilFloor } from '../rigs/scene.js';
import { textOfTrace } from '../rigs/traces.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

async function replay(settings, flags = []) {
  const { stdout, stderr } = await cotenant([
    'replay',
    '--json',
    ...flags,
    ...setArgs({ stateDir: STATE_DIR, ...settings }),
  ]);
  assert.equal(stderr, '');
  return JSON.parse(stdout);
}

const PRESSURES = {
  cpu: {
    settings: { 'cpu.prevent': false },
    other: [{ 'cpu.floor': '50%' }, 'limitCores'],
    async press({ pod, yarn }) {
      spin(makeContainer(yarn.path), 4);
      spin(pod.container, 2);
      await untilFloor(yarn);
    },
  },
  memory: {
    other: [{ mode: 'throttle', 'memory.headroom': '64Mi' }, 'killed'],
    async press({ pod, yarn }) {
      const containers = await fill(yarn, [250, 250]);
      hold(pod.container, 410, { perSecond: 200 });
      await Promise.race(containers.map(({ exited }) => exited));
    },
  },
  disk: {
    settings: { 'cpu.floor': '100%' },
    other: [{ 'disk.floor': '9Mi' }, 'capBytesPerSecond'],
    async press({ pod, yarn }, daemon) {
      const file = dataFile(diskFolder(), 'data', 64);
      useDisk(makeContainer(yarn.path), file, BULK);
      useDisk(pod.container, file);
      await until('two caps', () => daemon.events('limit_changed').filter(({ device }) => device).length > 1);
    },
  },
};

for (const [resource, { settings, other, press }] of Object.entries(PRESSURES)) {
  test(`replay reproduces every decision under ${resource} pressure, and not under another configuration`, async () => {
    const node = smallNode(1024);
    const daemon = await startDaemon(settings);
    await press(node, daemon);
    await daemon.stop();
    const { file, steps, differences, skippedSteps } = await replay();
    assert.deepEqual([steps > 0, differences, skippedSteps, statSync(file).mode & 0o077], [true, [], 0, 0]);
    assert.ok(textOfTrace(file).includes(`{"type":"pressure_started","resource":"${resource}"`));
    const varied = await replay(other[0]);
    assert.ok(varied.differences.some(({ stream, decision }) => stream.startsWith(resource) && decision === other[1]));
  });
}

test('a killed daemon leaves a trace that replays, and a dry run records only if it is told to', async () => {
  spin(busyNode().pod.container, 2);
  const dry = await startDaemon({}, { args: ['--dry-run'] });
  await until('pressure', () => dry.events('pressure_started').length > 0);
  await dry.stop();
  assert.equal(existsSync(STATE_DIR), false);

  const daemon = await startDaemon({ 'traces.enabled': true }, { args: ['--dry-run'] });
  await until('a trace', async () => textOfTrace((await daemon.status()).trace).includes('pressure_started'));
  await daemon.stop('SIGKILL');
  const { steps, differences } = await replay();
  assert.deepEqual([steps > 0, differences], [true, []]);
});

for (const mode of ['enforce', 'observe']) {
  test(`in ${mode}, a trace is found by an application that used nothing, and by time`, async () => {
    const { pod, yarn } = busyNode();
    const ids = [2, 3, 4, 5, 6, 7, 8].map((number) => `container_1800000000000_000${number}_01_000002`);
    for (const id of ids) spin(Cgroup.make(`${yarn.path}/${id}`), 1);
    startIn(Cgroup.make(`${yarn.path}/container_1800000000000_0009_01_000002`), ['sleep', 'infinity']);
    const daemon = await startDaemon({ mode, 'cpu.prevent': false });
    spin(pod.container, 2);
    const [{ time }] = await daemon.untilEvents('pressure_started');
    const trace = await until('a trace', async () => (await daemon.status()).trace);
    await until('the applications', () => /"type":"running".*_0009"/.test(textOfTrace(trace)));
    const flags = ['--application', 'application_1800000000000_0009', '--at', time];
    assert.equal((await replay({}, flags)).file, trace);
    await daemon.stop();
    assert.equal((await replay({}, flags)).file, trace);
  });
}

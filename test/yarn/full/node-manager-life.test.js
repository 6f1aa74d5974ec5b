// Adoption leaves Hadoop working through the NodeManager's stops and restarts. The tests do systemd's part.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, mkdtempSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { asUser } from '../../rigs/accounts.js';
import { Cgroup, clearNode, isV2 } from '../../rigs/cgroups.js';
import { clearState, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { startYarn } from '../../rigs/hadoop.js';
import { cgroupsOf, cpuHandler, isRunning, launch, linuxExecutor, pidOf } from '../../rigs/servers/executors.js';
import { until } from '../../rigs/wait.js';

const yarn = new Cgroup('/hadoop-yarn');
const untilIn = (pid, path) => until(`${pid} to be in ${path}`, () => Cgroup.of(pid).path === path);

async function startInUnit(t, { prefix = [], ...options } = {}) {
  const unit = Cgroup.make('/nodemanager.service');
  const cluster = await startYarn({ nodeManagerPrefix: [...unit.enter, ...prefix], ...options });
  t.after(async () => {
    await stopDaemons();
    await cluster.stop();
    await clearNode();
    clearState();
  });
  return { unit, cluster, job: await cluster.submit() };
}

/** As with KillMode=process. */
async function stopMainProcess(cluster) {
  process.kill(cluster.nodeManagerPid, 'SIGKILL');
  await until('the NodeManager to end', () => !cluster.nodeManagerRunning);
}

for (const [name, executor] of [
  ['the default executor', () => ({})],
  ['LinuxContainerExecutor', linuxExecutor],
]) {
  test(`under ${name}, containers outlive a restart, are adopted after it, and end with the whole unit`, async (t) => {
    const recovery = {
      'yarn.nodemanager.recovery.enabled': true,
      'yarn.nodemanager.recovery.dir': mkdtempSync(join(tmpdir(), 'recovery-')),
    };
    const { unit, cluster, job } = await startInUnit(t, { properties: { ...executor(), ...recovery } });
    const path = `/hadoop-yarn/${await launch(job, 'sleep 600')}`;
    const pid = await pidOf('sleep 600');
    const home = cgroupsOf(pid);
    const first = await startDaemon();
    await untilIn(pid, path);
    await stopMainProcess(cluster);
    await cluster.startNodeManager();
    await first.stop();
    assert.equal(cgroupsOf(pid), home);

    const second = await startDaemon();
    await untilIn(pid, path);
    // As with KillMode=control-group.
    await unit.remove();
    await until('the container to end', () => !isRunning('sleep 600') && !new Cgroup(path).exists);
    assert.equal(second.events('leftovers_ended').length, 1);
  });
}

test('a container whose first cgroup has gone is not released into the root', async (t) => {
  const { unit, job } = await startInUnit(t);
  const path = `/hadoop-yarn/${await launch(job, 'sleep 601')}`;
  const pid = await pidOf('sleep 601');
  const daemon = await startDaemon();
  await untilIn(pid, path);
  const other = Cgroup.make('/other.service');
  for (const member of unit.pids) other.admit(member);
  await unit.remove();
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([Cgroup.of(pid).path, yarn.isIdle], [path, false]);
});

test('YARN’s cgroup is the NodeManager’s while that is down, and root’s again once it makes no cgroups', async (t) => {
  const uid = 65534;
  const { cluster, job } = await startInUnit(t, { prefix: asUser(uid) });
  const owners = () => String([...new Set([...yarn.folders, yarn.quotaFile].map((file) => statSync(file).uid))]);
  const daemon = await startDaemon({ 'yarn.user': 'nobody' });
  await launch(job, 'sleep 602');
  await until('YARN’s cgroup', () => owners() === '0');
  await cluster.stopNodeManager();
  await until('the loan', () => owners() === String(uid));
  // The next daemon does not know of the loan.
  await daemon.stop('SIGUSR2');
  await cluster.startNodeManager();
  await startDaemon();
  await launch(await cluster.submit(), 'sleep 603');
  await until('its end', () => owners() === '0');
});

// Hadoop 3.4 has no handler for cgroup v2.
if (!isV2) {
  test('the NodeManager’s own cgroup is chosen over an empty one, refilled and swept', async (t) => {
    Cgroup.make(yarn.path);
    const leftover = dirname(new Cgroup('/yarn/container_1700000000000_0009_01_000009').quotaFile);
    mkdirSync(leftover, { recursive: true });
    const { unit, job } = await startInUnit(t, { properties: cpuHandler('/yarn') });
    const daemon = await startDaemon();
    const path = `/yarn/${await launch(job, 'sleep 604')}`;
    const pid = await pidOf('sleep 604');
    await until('the idle class', () => new Cgroup('/yarn').isIdle);
    assert.equal(yarn.isIdle, false);

    await until('the memory and disk controllers', async () => {
      const { memory, disk } = await daemon.status();
      assert.deepEqual([memory.limitObstacle, disk.idleReason], [null, null]);
      return true;
    });

    // systemd pulls a unit's processes back whenever it sets the unit's cgroups up again.
    await daemon.untilEvents('container_adopted');
    unit.admit(pid);
    await untilIn(pid, path);
    await until('the leftover to go', () => !existsSync(leftover));
    assert.ok(isRunning('sleep 604'));
  });
}

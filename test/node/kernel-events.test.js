import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { PsiTrigger } from '../../dist/cgroup/controllers/psi-trigger.js';
import { loadBpf } from '../../dist/kernel/addon.js';
import { Descent } from '../../dist/kernel/descent.js';
import { Epoll } from '../../dist/kernel/epoll.js';
import { Cgroup, hasPsi, isEmulated, isV2, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { LOAD, spin, startIn } from '../rigs/loads.js';
import { busyNode, cleanUpAfterEach, startWithSensor } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();

test('running out of memory in YARN wakes the daemon, and is counted', async () => {
  const container = makeContainer();
  new Cgroup('/hadoop-yarn').write(isV2 ? 'memory.max' : 'memory.limit_in_bytes', 32 * 2 ** 20);
  if (isV2) container.write('memory.swap.max', 0);
  else container.write('memory.swappiness', 0);
  const daemon = await startDaemon();
  const series = 'cotenant_memory_events_total{scope="yarn",kind="oom"}';
  assert.equal(await daemon.metric(series), 0);
  const hog = startIn(container, ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=256M', 'count=1']);
  assert.deepEqual(await hog.exited, [null, 'SIGKILL']);
  await until('the event', async () => (await daemon.metric(series)) >= 1);
});

// Emulation would take minutes over these forks.
if (!isEmulated) {
  test('the record of descent keeps no entry for a process that has ended', async (t) => {
    if (!(await startWithSensor(t, 'ebpf'))) return;
    const descent = new Descent(loadBpf('descent.bpf.o'));
    descent.follow(process.pid, { isCounted: false });
    const load = spin(makeContainer(), 1);
    assert.equal(descent.launcherOf(load.pid), load.pid);
    await load.stop();
    assert.equal(descent.launcherOf(load.pid), undefined);
    descent.enter(load.pid, load.pid);
    assert.equal(descent.launcherOf(load.pid), undefined);
    descent.close();
  });

  test('threads that end leave no wait behind, even where the kernel skips a hook', async (t) => {
    const { pod } = busyNode();
    const daemon = await startWithSensor(t, 'ebpf', { mode: 'observe' });
    if (!daemon) return;
    const brief = `${LOAD} train 3 1 2 3 0 >/dev/null & sleep 0.00$((RANDOM % 10)); kill -9 $!; wait`;
    await startIn(pod.container, ['bash', '-c', `for _ in $(seq 500); do ${brief}; done 2>/dev/null`]).exited;
    await daemon.untilEvents('pressure_started');
    await until('the idle pod’s pressure to end', async () => (await daemon.status()).cpu.verdicts.length === 0);
  });
}

if (hasPsi) {
  test('a PSI trigger wakes epoll when a pod stalls, and falls silent when the pod has gone', async () => {
    const pod = makePod();
    const epoll = new Epoll();
    const trigger = PsiTrigger.arm(epoll, pod.file('cpu.pressure'), 'cpu');
    // Root in a container often lacks CAP_SYS_RESOURCE. The guest has it.
    const capabilities = BigInt(`0x${/CapEff:\s*(\w+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]}`);
    const isPrivileged = isEmulated || (capabilities & (1n << 24n)) !== 0n;
    assert.equal(trigger.windowMs < 1000, isPrivileged);
    assert.equal(epoll.wait(0), undefined);
    spin(pod.container, 8);
    assert.equal(epoll.wait(60_000), 'cpu');
    await pod.remove();
    await until('silence', () => !epoll.wait(0) && !epoll.wait(0));
    trigger.close();
    epoll.close();
  });
}

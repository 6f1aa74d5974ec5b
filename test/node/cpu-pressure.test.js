import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { Cgroup, isEmulated, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import {
  busyNode,
  cleanUpAfterEach,
  EVERY_CORE_THREADS,
  FLOOR_CORES,
  SENSORS,
  startWithSensor,
  takeNodeUntilOfferFalls,
  untilFloor,
  untilUnlimited,
  whileItRuns,
} from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const [FIRST_CPU, SECOND_CPU] = /Cpus_allowed_list:\s*(\d+)[,-](\d+)/
  .exec(readFileSync('/proc/self/status', 'utf8'))
  .slice(1);
/** Holds the daemon and this test. */
const SYSTEM = new Cgroup('/system.slice');
// Under emulation, polling at the usual rate is a load of its own.
const SLOW_POLL_MS = 200;

/** Keeps this process, and the daemon that it starts afterwards, to one CPU until the test ends. */
function stayOn(t, cpu) {
  const pin = (cpus) => execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', cpus, String(process.pid)]);
  pin(cpu);
  t.after(() => pin(`${FIRST_CPU},${SECOND_CPU}`));
}

/** A pod whose threads queue on one CPU, and YARN, the daemon and this test on the other. */
async function splitNode(t) {
  const [pod, container] = [makePod(), makeContainer()];
  stayOn(t, SECOND_CPU);
  spin(container, 2, SECOND_CPU);
  spin(pod.container, 8, FIRST_CPU);
  await whileItRuns(pod, 200);
  return { pod, container, yarn: new Cgroup('/hadoop-yarn') };
}

async function assertYarnKeepsItsCpu({ pod, yarn }, daemon) {
  // The daemon's own start is other use, which lowers any limit until it has left the means.
  await whileItRuns(pod, 1500, undefined, SLOW_POLL_MS);
  const [podMs, yarnMs, systemMs] = [pod.usageMs, yarn.usageMs, SYSTEM.usageMs];
  const quotas = [];
  await whileItRuns(pod, 2000, () => quotas.push(yarn.quotaCores));
  // The pod had a whole CPU, and YARN is due what the daemon and this test left of the other.
  const dueMs = pod.usageMs - podMs - (SYSTEM.usageMs - systemMs);
  const gotMs = yarn.usageMs - yarnMs;
  const limits = daemon.events('limit_changed');
  const seen = JSON.stringify({ quotas, gotMs, dueMs, limits: limits.map(({ msg }) => msg) });
  assert.ok(Math.min(...quotas) > 0.5, seen);
  assert.ok(gotMs > 0.8 * dueMs, seen);
  return limits;
}

for (const sensor of SENSORS) {
  describe(`sensing by ${sensor}`, () => {
    test('a pod that wants every core puts YARN at the floor, until it stops', async (t) => {
      const { pod, yarn } = busyNode();
      const daemon = await startWithSensor(t, sensor);
      if (!daemon) return;
      assert.equal(yarn.quotaCores, Infinity);

      const load = spin(pod.container, EVERY_CORE_THREADS);
      await untilFloor(yarn);
      const { verdicts, ceiling } = await until('the event', () =>
        daemon.events('limit_changed').find(({ toCores }) => toCores === FLOOR_CORES),
      );
      assert.deepEqual([verdicts.map((verdict) => verdict.pod), ceiling.name], [[pod.path], 'pressure']);
      // The quota has to bite, not merely to be in the file.
      const [podMs, yarnMs] = [pod.usageMs, yarn.usageMs];
      await whileItRuns(pod, 3000);
      assert.ok(yarn.usageMs - yarnMs < 0.25 * (pod.usageMs - podMs));

      await load.stop();
      await untilUnlimited(yarn);
      assert.equal(yarn.isIdle, false);
    });

    test('a pod that wants one core is first left that, and more if YARN goes on taking its CPU', async (t) => {
      const { pod, yarn } = busyNode();
      // Or the balancer may give the pod that core to itself.
      const rival = makeContainer();
      spin(rival, 4, FIRST_CPU);
      const daemon = await startWithSensor(t, sensor);
      if (!daemon) return;
      await whileItRuns(yarn, 3000, undefined, SLOW_POLL_MS);
      const [startMs, systemMs] = [performance.now(), SYSTEM.usageMs];
      spin(pod.container, 1, FIRST_CPU);
      const isDeepened = ({ ceiling }) => /since the harm went on/.test(ceiling.reason);
      await until('a deeper cut', () => daemon.events('limit_changed').some(isDeepened), undefined, SLOW_POLL_MS);
      const changes = daemon.events('limit_changed');
      const first = changes.slice(0, changes.findIndex(isDeepened)).flatMap(({ toCores }) => toCores ?? []);
      // The daemon and this test share that other core with YARN, and under emulation they need much of it.
      const leftCores = 1 - (SYSTEM.usageMs - systemMs) / (performance.now() - startMs);
      // The policy keeps up to 1.2 cores for a pod that runs on one, and the limit follows in steps of 0.1.
      const leastCores = Math.max(FLOOR_CORES, leftCores - 0.4);
      assert.ok(
        first.at(-1) > leastCores && first.at(-1) < 1.1,
        `${leftCores} cores are left, and the limits were ${first}`,
      );

      const getsItsCore = async () => {
        const [fromMs, podMs, otherMs, rivalMs] = [performance.now(), pod.usageMs, SYSTEM.usageMs, rival.usageMs];
        await whileItRuns(pod, 1000, undefined, SLOW_POLL_MS);
        const spanMs = performance.now() - fromMs;
        // An emulated daemon uses enough to make up any loss in the sum, but all that the rival ran was the pod's.
        return (
          pod.usageMs - podMs + (SYSTEM.usageMs - otherMs) > 0.9 * spanMs && rival.usageMs - rivalMs < 0.1 * spanMs
        );
      };
      await until('the pod to get its core', getsItsCore);
    });

    test('a pod with each thread pinned to a CPU, and a throttled sidecar, is protected', async (t) => {
      const { pod, yarn } = busyNode();
      const sidecar = Cgroup.make(`${pod.path}/sidecar`);
      sidecar.bandwidth = [2000, 100_000];
      spin(sidecar, 1, FIRST_CPU);
      if (!(await startWithSensor(t, sensor))) return;
      for (const cpu of [FIRST_CPU, SECOND_CPU]) spin(pod.container, 1, cpu);
      await untilFloor(yarn);
    });

    test('a pod that stalls on its own quota costs YARN nothing', async (t) => {
      const { pod, yarn } = busyNode();
      pod.container.bandwidth = [20_000, 100_000];
      spin(pod.container, 2);
      await until('the pod to be throttled', () => pod.container.throttledPeriods > 3);
      if (!(await startWithSensor(t, sensor))) return;
      const throttled = pod.container.throttledPeriods;
      const limits = [];
      await whileItRuns(pod, 600, () => limits.push(yarn.quotaCores));
      assert.ok(pod.container.throttledPeriods > throttled);
      // It may be believed until the first time that it is seen throttled.
      assert.deepEqual(new Set(limits.slice(limits.length / 2)), new Set([Infinity]));
    });

    test('a pod that stalls on its own threads costs YARN nothing', async (t) => {
      const node = await splitNode(t);
      const daemon = await startWithSensor(t, sensor);
      if (!daemon) return;
      const limits = await assertYarnKeepsItsCpu(node, daemon);
      // Only eBPF knows whom a pod waited for. The others may blame YARN for a process outside the sandbox.
      if (sensor === 'ebpf') assert.deepEqual(limits, []);
    });

    // Under emulation the daemon's own use is enough to explain the pod's loss, so YARN may never be blamed.
    if (sensor !== 'ebpf' && !isEmulated) {
      test('a pod that is confined to one CPU claims no more than that, once YARN has been blamed', async (t) => {
        const node = await splitNode(t);
        const daemon = await startWithSensor(t, sensor);
        const visitor = spin(node.container, 2, FIRST_CPU);
        await daemon.untilEvents('limit_changed');
        await visitor.stop();
        const limits = await assertYarnKeepsItsCpu(node, daemon);
        const claims = limits.flatMap(({ verdicts }) => verdicts.map(({ demandCores }) => demandCores));
        assert.ok(Math.max(...claims) <= 1, `it claimed ${claims}`);
      });
    }

    test('nothing is blamed on a YARN that is idle', async (t) => {
      const pod = makePod();
      makeContainer();
      const daemon = await startWithSensor(t, sensor);
      if (!daemon) return;
      spin(pod.container, 8);
      await whileItRuns(pod, 2000);
      assert.deepEqual(daemon.events('pressure_started'), []);
    });

    test('YARN under the pods’ root is not taken for a pod, and still gives way', async (t) => {
      const { pod, yarn } = busyNode('/kubepods/besteffort/hadoop-yarn');
      pod.weight = 2;
      const daemon = await startWithSensor(t, sensor);
      if (!daemon) return;
      await whileItRuns(yarn, 2000);
      assert.deepEqual(daemon.events('pressure_started'), []);
      assert.ok((await daemon.status()).cpu.usage.podsCores < 0.1);
      spin(pod.container, 2);
      await untilFloor(yarn);
    });
  });
}

test('by default YARN is in the idle class, and the offer falls although no pod is harmed', async () => {
  const { pod, yarn } = busyNode();
  const daemon = await startDaemon();
  await until('the idle class', () => yarn.isIdle);
  await until('a full offer', async () => (await daemon.status()).offerShare === 1);
  await takeNodeUntilOfferFalls(pod, daemon);
});

test('the offer comes back in one step when a job’s pod has gone', async () => {
  const { pod } = busyNode();
  const daemon = await startDaemon();
  await takeNodeUntilOfferFalls(pod, daemon);
  const { length } = daemon.events('offer_changed');
  await pod.remove();
  const isRise = ({ fromShare, toShare }) => toShare > fromShare;
  const { fromShare, toShare } = await until('a rise', () => daemon.events('offer_changed').slice(length).find(isRise));
  // Without the end of a pod, a step is half of the capacity at most.
  assert.ok(toShare > (isEmulated ? fromShare : fromShare + 0.5), `${fromShare} to ${toShare}`);
});

test('a quota that the pods share with YARN is the node’s size, and YARN may not use it up', async () => {
  const pod = Cgroup.make('/node/kubepods/pod1');
  spin(makeContainer('/node/hadoop-yarn'), 4);
  new Cgroup('/node').bandwidth = [100_000, 100_000];
  await startDaemon({ 'cpu.prevent': false });
  spin(pod, 2);
  await until('3% of one core', () => new Cgroup('/node/hadoop-yarn').quotaCores === 0.03);
});

test('pods and YARN are followed as they come and go', async () => {
  const daemon = await startDaemon({ 'cpu.prevent': false });
  const seen = (what, isSo) => until(what, async () => isSo((await daemon.status()).cgroups));
  for (let life = 0; life < 2; life++) {
    await seen('an empty node', ({ pods, yarn }) => pods === 0 && yarn === null);
    const { pod, yarn } = busyNode();
    spin(pod.container, 2);
    await untilFloor(yarn);
    await seen('both', ({ pods, yarn }) => pods === 1 && yarn === '/hadoop-yarn');
    await pod.remove();
    await untilUnlimited(yarn);
    await yarn.remove();
  }
  assert.deepEqual(daemon.events('write_failed'), []);
});

test('a pod of the systemd driver is protected from a YARN cgroup of another name', async () => {
  const slice = 'kubepods-burstable-pod0a1b2c3d_0000_4000_8000_000000000001.slice';
  const container = Cgroup.make(
    `/kubepods.slice/kubepods-burstable.slice/${slice}/cri-containerd-${'a'.repeat(64)}.scope`,
  );
  spin(makeContainer('/batch'), 4);
  await startDaemon({ 'cpu.prevent': false, 'cgroups.yarn': '/batch' });
  spin(container, 2);
  await untilFloor(new Cgroup('/batch'));
});

// The main job under each way to run containers, with a real NodeManager and default settings.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { Cgroup, clearNode, isV2, makePod } from '../../rigs/cgroups.js';
import { cotenant, setArgs } from '../../rigs/cli.js';
import { clearState, STATE_DIR, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { diskFolder, diskOf } from '../../rigs/disks.js';
import { startYarn } from '../../rigs/hadoop.js';
import { BULK, capsOf, dataFile, diskCommand, useDisk } from '../../rigs/loads/disk-loads.js';
import { LOAD, spin } from '../../rigs/loads.js';
import { HARD_LIMIT_FILE, heapOf, hold, MEMORY_LOAD, MIB, UNTIL_ADOPTED } from '../../rigs/memory.js';
import { whileItRuns } from '../../rigs/scene.js';
import { cgroupsOf, cpuHandler, launch, linuxExecutor, pidOf } from '../../rigs/servers/executors.js';
import { until } from '../../rigs/wait.js';

const YARN = '/node/hadoop-yarn';
const PREEMPTED = -102;
const SETTINGS = { 'cgroups.yarn': YARN };
const SET_UPS = {
  'the default executor': () => ({}),
  'LinuxContainerExecutor without cgroups': linuxExecutor,
  // Hadoop 3.4 has no handler for cgroup v2.
  ...(!isV2 && {
    'LinuxContainerExecutor with the cpu controller alone': () => cpuHandler(YARN),
    'LinuxContainerExecutor with strict usage': () => cpuHandler(YARN, { isStrict: true }),
  }),
};

/** What a pod that wants both cores gets, in cores. */
async function coresOfTrainer(pod) {
  const load = spin(pod.container, 2);
  await whileItRuns(pod, 1000);
  const [startMs, usedMs] = [performance.now(), pod.usageMs];
  await whileItRuns(pod, 2000);
  const cores = (pod.usageMs - usedMs) / (performance.now() - startMs);
  await load.stop();
  return cores;
}

async function checkCoverage(settings) {
  const { stdout } = await cotenant(['check', '--json', ...setArgs({ stateDir: STATE_DIR, ...SETTINGS, ...settings })]);
  return JSON.parse(stdout).checks.find(({ name }) => name === 'coverage');
}

for (const [name, properties] of Object.entries(SET_UPS)) {
  describe(name, () => {
    const yarn = new Cgroup(YARN);
    let cluster;
    let job;
    let pod;
    let daemon;
    let witness;

    before(async () => {
      const node = Cgroup.make('/node');
      node.write(HARD_LIMIT_FILE, 1024 * MIB);
      node.write(isV2 ? 'memory.swap.max' : 'memory.swappiness', 0);
      pod = makePod('/node');
      // Under strict usage each container then has a quota of one core.
      cluster = await startYarn({ vcores: 2, properties: properties() });
      job = await cluster.submit();
      await launch(job, 'sleep 600');
      const pid = await pidOf('sleep 600');
      witness = { pid, cgroups: cgroupsOf(pid), folders: () => yarn.folders.filter(existsSync) };
      witness.foldersBefore = witness.folders();
    });
    after(async () => {
      await stopDaemons();
      await cluster.stop();
      await clearNode();
      clearState();
    });

    test('check passes, and fails with Hadoop’s keys where nothing would be adopted', async () => {
      assert.equal((await checkCoverage({})).status, 'ok');
      assert.equal((await checkCoverage({ mode: 'observe' })).status, 'ok');
      const { status, fix } = await checkCoverage({ 'yarn.adopt': false });
      assert.equal(status, 'fail');
      assert.match(fix, /yarn\.nodemanager\.resource\.memory\.enabled/);
      assert.equal(cgroupsOf(witness.pid), witness.cgroups);
    });

    test('a trainer gets the CPU that the containers took from it without the daemon', async (t) => {
      const ids = [await launch(job, `exec ${LOAD} spin 3`), await launch(job, `exec ${LOAD} spin 4`)];
      const pids = [await pidOf(`${LOAD} spin 3`), await pidOf(`${LOAD} spin 4`)];
      const unmanaged = await coresOfTrainer(pod);
      daemon = await startDaemon(SETTINGS);
      await until('their cgroups', () => pids.every((pid) => Cgroup.of(pid).path.startsWith(YARN)) && yarn.isIdle);
      const managed = await coresOfTrainer(pod);
      t.diagnostic(
        `the trainer got ${unmanaged.toFixed(2)} cores without the daemon, and ${managed.toFixed(2)} with it`,
      );
      assert.ok(managed > 1.3 * unmanaged);
      for (const id of ids) await job.release(id);
      await until('them to end', () => pids.every((pid) => !existsSync(`/proc/${pid}`)));
    });

    test('their reads are capped while they slow a pod', async () => {
      const folder = diskFolder();
      const [disk, file] = [diskOf(folder), dataFile(folder, 'data', 64)];
      const id = await launch(job, `exec ${diskCommand(file, BULK).argv.join(' ')}`);
      const reader = useDisk(pod.container, file);
      await until('a cap', () => capsOf(yarn, disk).rbps);
      await reader.stop();
      await job.release(id);
    });

    test('a pod survives a surge, at the cost of the newest container', async () => {
      const command = `${UNTIL_ADOPTED}; exec ${MEMORY_LOAD} hold 240 0 1 0`;
      const ids = [];
      for (const count of [1, 2]) {
        ids.push(await launch(job, command));
        await until('its heap', () => heapOf(yarn) >= count * 240 * MIB);
      }
      const surge = hold(pod.container, 430, { perSecond: 100 });
      assert.notEqual(await surge.held, null);
      const ended = () => job.finished.filter(({ id }) => ids.includes(id));
      await until('the eviction', () => ended().length > 0);
      assert.deepEqual([ended(), surge.isAlive], [[{ id: ids[1], exitStatus: PREEMPTED }], true]);
      await surge.stop();
    });

    test('every running container counts as governed, and a stop puts all back', async () => {
      const { listed, governed } = await until('a count', async () => (await daemon.status()).coverage.containers);
      assert.ok(listed > 0);
      assert.deepEqual(governed, { cpu: listed, memory: listed, disk: listed });
      assert.notEqual(cgroupsOf(witness.pid), witness.cgroups);
      assert.equal(await daemon.stop(), 0);
      assert.deepEqual([cgroupsOf(witness.pid), witness.folders()], [witness.cgroups, witness.foldersBefore]);
      assert.deepEqual(daemon.events('write_failed'), []);
    });
  });
}

test('under Docker without a cgroup handler, the containers are a gap in every mode', async (t) => {
  const runtime = 'yarn.nodemanager.runtime.linux';
  const docker = {
    [`${runtime}.allowed-runtimes`]: 'default,docker',
    [`${runtime}.type`]: 'docker',
    [`${runtime}.docker.image-name`]: 'none',
    [`${runtime}.docker.enable-userremapping.allowed`]: false,
  };
  const cluster = await startYarn({ properties: { ...linuxExecutor(), ...docker } });
  t.after(() =>
    stopDaemons()
      .then(() => cluster.stop())
      .then(clearState),
  );
  const id = await launch(await cluster.submit(), 'sleep 600');
  await until('the launcher', () => execFileSync('pgrep', ['-f', `container-executor .* 4 application_.* ${id}`]));
  for (const mode of ['observe', 'enforce']) {
    const { status, detail, fix } = await checkCoverage({ mode });
    assert.match(`${status} ${detail} ${fix}`, /^fail .*Docker.*yarn\.nodemanager\.resource\.cpu\.enabled/);
    const daemon = await startDaemon({ mode });
    await until('the gap', async () => (await daemon.metric('cotenant_part_healthy{part="coverage"}')) === 0);
    await daemon.stop();
  }
});

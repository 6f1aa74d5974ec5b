// The main job with an empty configuration, beside a real NodeManager that is laid out as each distribution does it.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { addAccounts, asUser, YARN_UID } from '../../rigs/accounts.js';
import { Cgroup, clearNode, makePod } from '../../rigs/cgroups.js';
import { cotenant, setArgs } from '../../rigs/cli.js';
import { clearState, STATE_DIR, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { toXml } from '../../rigs/hadoop/conf.js';
import { startYarn } from '../../rigs/hadoop.js';
import { LOAD, spin } from '../../rigs/loads.js';
import { cgroupsOf, launch, linuxExecutor, pidOf } from '../../rigs/servers/executors.js';
import { until } from '../../rigs/wait.js';

const CLIENTS = '/etc/hadoop/conf';
const FULL_MB = 8192;
// What the package's launcher does where that directory exists.
const AS_PACKAGED = { prefix: ['env', `COTENANT_FALLBACK_CONF_DIR=${CLIENTS}`] };
const giveToYarn = (...paths) => execFileSync('chown', ['-R', `${YARN_UID}:${YARN_UID}`, ...paths]);

addAccounts();

async function startCluster(t, { properties, ...options } = {}) {
  mkdirSync('/etc/hadoop', { recursive: true });
  // A lone node keeps the largest request.
  const small = { 'yarn.scheduler.maximum-allocation-mb': 1024, ...properties };
  const cluster = await startYarn({ hasNodeManager: false, properties: small, ...options });
  t.after(async () => {
    await stopDaemons();
    await cluster.stop();
    await clearNode();
    clearState();
    rmSync('/etc/hadoop', { recursive: true });
  });
  return cluster;
}

const untilSize = (cluster, what, isSo) =>
  until(what, async () => isSo((await cluster.node()).totalResource.memory), undefined, 500);

/** A container is adopted, loses the CPU to a pod, and the RM is told. Resolves to a check that a stop undoes it all. */
async function doTheMainJob(cluster, daemon, yarnPath) {
  const job = await cluster.submit();
  const id = await launch(job, `exec ${LOAD} spin 2`);
  const pid = await pidOf(`${LOAD} spin 2`);
  await until('its adoption', () => Cgroup.of(pid).path === `${yarnPath}/${id}` && new Cgroup(yarnPath).isIdle);
  await until('the sync', async () => (await daemon.status()).yarn.state === 'synced');
  const { status, stdout } = await cotenant(['check', ...setArgs({ stateDir: STATE_DIR })]);
  assert.equal(status, 0, stdout);
  assert.match(stdout, /^ok +resource-manager.*^ok +resize/ms);

  const load = spin(makePod().container, 2);
  await untilSize(cluster, 'a small node', (memoryMb) => memoryMb < FULL_MB / 2);
  return {
    job,
    load,
    async stopsCleanly() {
      assert.equal(await daemon.stop(), 0);
      await load.stop();
      await untilSize(cluster, 'a full node', (memoryMb) => memoryMb === FULL_MB);
      assert.deepEqual([cgroupsOf(pid), job.finished], [cgroupsOf(cluster.nodeManagerPid), []]);
    },
  };
}

test('Bigtop’s: the daemon starts first, and waits for the NodeManager', async (t) => {
  const cluster = await startCluster(t);
  cpSync(cluster.confDir, '/etc/hadoop/conf.empty', { recursive: true });
  symlinkSync('/etc/hadoop/conf.empty', '/etc/alternatives/hadoop-conf');
  symlinkSync('/etc/alternatives/hadoop-conf', CLIENTS);
  const daemon = await startDaemon();
  assert.equal((await daemon.status()).yarn.state, 'off');
  await cluster.startNodeManager(asUser(YARN_UID), { confDir: CLIENTS });
  await (await doTheMainJob(cluster, daemon, '/hadoop-yarn')).stopsCleanly();
});

test('Ambari’s: the files are YARN’s user’s, and LinuxContainerExecutor makes no cgroups', async (t) => {
  const properties = {
    ...linuxExecutor(),
    'yarn.nodemanager.linux-container-executor.cgroups.hierarchy': '/yarn',
    'yarn.nodemanager.address': 'localhost:45454',
    'yarn.nodemanager.bind-host': '0.0.0.0',
  };
  const cluster = await startCluster(t, { properties });
  const dir = '/etc/hadoop/3.1.4.0-315/0';
  cpSync(cluster.confDir, dir, { recursive: true });
  symlinkSync(dir, CLIENTS);
  giveToYarn(`${dir}/yarn-site.xml`, `${dir}/capacity-scheduler.xml`);
  await cluster.startNodeManager(asUser(YARN_UID), { confDir: CLIENTS });
  await (await doTheMainJob(cluster, await startDaemon(), '/yarn')).stopsCleanly();
});

test('Cloudera Manager’s, with Kerberos and HTTPS: each start has a new directory', async (t) => {
  const cluster = await startCluster(t, { secure: true });
  const { authority, properties } = cluster.security;
  // The clients' directory knows nothing of this NodeManager.
  mkdirSync(CLIENTS);
  writeFileSync(`${CLIENTS}/yarn-site.xml`, toXml([['yarn.resourcemanager.hostname', '127.0.0.99']]));

  async function startProcess(number, port, storeType) {
    const dir = `/run/cloudera-scm-agent/process/${number}-yarn-NODEMANAGER`;
    cpSync(cluster.confDir, dir, { recursive: true });
    copyFileSync(properties['yarn.nodemanager.keytab'], `${dir}/yarn.keytab`);
    const site = readFileSync(`${dir}/yarn-site.xml`, 'utf8').replace(
      properties['yarn.nodemanager.keytab'],
      'yarn.keytab',
    );
    const address = `<property><name>yarn.nodemanager.webapp.https.address</name><value>worker.cluster.test:${port}</value></property>`;
    writeFileSync(`${dir}/yarn-site.xml`, site.replace('</configuration>', `${address}</configuration>`));
    const password = `secret-${number}`;
    const location = authority.truststore(`${dir}/truststore`, storeType, password);
    const ssl = Object.entries({ location, password, type: storeType });
    writeFileSync(`${dir}/ssl-client.xml`, toXml(ssl.map(([key, value]) => [`ssl.client.truststore.${key}`, value])));
    giveToYarn(dir);
    cluster.nmUrl = `https://worker.cluster.test:${port}`;
    await cluster.startNodeManager(asUser(YARN_UID), { confDir: dir, dir });
    return dir;
  }

  const firstDir = await startProcess(101, 8044, 'jks');
  const daemon = await startDaemon({}, AS_PACKAGED);
  const first = await doTheMainJob(cluster, daemon, '/hadoop-yarn');
  await first.load.stop();
  await first.job.stop();
  await cluster.stopNodeManager();
  rmSync(firstDir, { recursive: true });

  await startProcess(102, 18044, 'pkcs12');
  const second = await doTheMainJob(cluster, daemon, '/hadoop-yarn');
  const kept = JSON.stringify([daemon.logs, readFileSync(`${STATE_DIR}/journal.json`, 'utf8')]);
  assert.doesNotMatch(kept + (await cotenant(['config'])).stdout, /secret-10/);
  await second.stopsCleanly();
});

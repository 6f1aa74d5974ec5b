// The names that the release showed for each resource, and the files that it left.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { pinEvents, pinStatus } from '../golden/moments.js';
import { JOURNAL, storeJournal, storeState } from '../golden/stored.js';
import {
  allowed,
  Cgroup,
  cpusetFolder,
  isV2,
  layout,
  makeContainer,
  makeCpuset,
  makePod,
  separateCores,
} from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { diskFolder, diskOf } from '../rigs/disks.js';
import { BULK, capsOf, dataFile, setCap, useDisk } from '../rigs/loads/disk-loads.js';
import { spin, startIn } from '../rigs/loads.js';
import { fill, hold, LIMIT_FILE, limitOf, MIB, smallNode } from '../rigs/memory.js';
import { layNetwork, rootQdisc, tc, WIRE } from '../rigs/network.js';
import { busyNode, cleanUpAfterEach, quietYarn, untilQuota } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
separateCores();
const BOTH = allowed('self');
const [FIRST, SECOND] = BOTH.split(/[-,]/);
const FOLDER = diskFolder();
// Any read by a load would add a disk to the status, by chance.
const NO_DISK = { 'disk.protect': false };
// The eBPF sensor is slow to load, and the first test has its names.
const QUICK = { 'cpu.sensor': 'schedstat' };
// Sockets have no cgroup on pure v1, so the network has no meaning there.
const canShape = layout !== 'v1' && existsSync(new URL('../../build/Release/egress.bpf.o', import.meta.url));

function writeScratch(name, contents) {
  const file = join(tmpdir(), name);
  writeFileSync(file, JSON.stringify(contents));
  return file;
}

test('the release’s names for CPU pressure', async () => {
  const { pod } = busyNode();
  const daemon = await startDaemon({ ...NO_DISK, 'cpu.prevent': false, 'log.level': 'debug', 'metrics.harmedPods': 5 });
  const load = spin(pod.container, 2);
  await pinStatus('cpu', ({ cpu, offerShare }) => cpu.verdicts.length > 0 && offerShare !== null);
  await load.stop();
  await pinEvents('cpu', daemon, [
    { event: 'pressure_started', resource: 'cpu' },
    { event: 'limit_changed', resource: 'cpu' },
    { event: 'reacted' },
    { event: 'offer_changed' },
    { event: 'limit_changed', resource: 'cpu', toCores: null },
    { event: 'pressure_ended', resource: 'cpu' },
  ]);
});

test('the release’s names for a shortage of memory, and for an eviction', async () => {
  const { pod, yarn } = smallNode(1024);
  await fill(yarn, [160, 160]);
  await hold(pod.container, 600).held;
  const sparing = await startDaemon({ ...QUICK, ...NO_DISK, 'eviction.localKills': false });
  await pinStatus('memory', ({ memory }) => memory.pressure && memory.presentLimitBytes && memory.offerShare !== null);
  await pinEvents('memory', sparing, [
    { event: 'pressure_started', resource: 'memory' },
    { event: 'limit_changed', resource: 'memory' },
    { event: 'eviction_withheld' },
    { event: 'memory_offer_changed' },
    { event: 'priority_changed' },
  ]);
  await sparing.stop();

  await pinEvents('eviction', await startDaemon({ ...QUICK, ...NO_DISK }), [
    { event: 'container_evicted' },
    { event: 'pressure_ended', resource: 'memory' },
  ]);
});

test('the release’s names for disk pressure', async () => {
  const file = dataFile(FOLDER, 'data', 64);
  useDisk(makeContainer(), file, BULK);
  const podReads = useDisk(makePod().container, file);
  // A CPU quota would slow YARN's I/O too.
  const daemon = await startDaemon({ ...QUICK, 'cpu.floor': '100%', 'disk.prevent': false });
  await pinStatus('disk', ({ disk }) => disk.devices.some(({ inForce, verdicts }) => inForce && verdicts.length > 0));
  await podReads.stop();
  await pinEvents('disk', daemon, [
    { event: 'pressure_started', resource: 'disk' },
    { event: 'limit_changed', resource: 'disk' },
    { event: 'limit_changed', resource: 'disk', toBytesPerSecond: null },
    { event: 'pressure_ended', resource: 'disk' },
  ]);
});

test('the release’s names for cpusets, and for what others do to YARN’s cgroups', async () => {
  const container = makeContainer();
  const yarn = new Cgroup('/hadoop-yarn');
  startIn(container, ['sleep', 600]);
  Cgroup.make(`${makeContainer().path}${'/nested'.repeat(20)}`);
  yarn.write(isV2 ? 'memory.max' : 'memory.limit_in_bytes', 32 * MIB);
  // `status` shows the file that the daemon would write, which on v2 is not the hard limit's.
  if (isV2) yarn.write(LIMIT_FILE, 64 * MIB);
  container.write(isV2 ? 'memory.swap.max' : 'memory.swappiness', 0);
  // The release's names are those of a YARN that has one NUMA node.
  const [firstNode, ...otherNodes] = allowed('self', 'Mems').split(/[-,]/);
  if (otherNodes.length > 0) writeFileSync(join(makeCpuset(yarn.path), 'cpuset.mems'), firstNode);
  const pins = { policyName: 'static', defaultCpuSet: BOTH, entries: { 'some-uid': { main: SECOND } }, checksum: 1 };
  const daemon = await startDaemon({
    ...QUICK,
    ...NO_DISK,
    cpuset: { avoidPinned: true, numa: true, kubeletState: writeScratch('cpu_manager_state', pins) },
  });
  await until('the idle class', () => yarn.isIdle);
  await pinStatus('cpuset', ({ cpuset }) => cpuset.pinnedCpus && cpuset.numa.nodes.length > 0);
  yarn.write('cpu.idle', 0);
  startIn(container, ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=256M', 'count=1']);
  await pinEvents('cpuset', daemon, [
    { event: 'cpuset_changed' },
    { event: 'nesting_flattened' },
    { event: 'setting_overwritten' },
    { event: 'memory_event' },
  ]);
});

if (canShape) {
  test('the release’s names for the network', async (t) => {
    t.after(await layNetwork('rate 25mbit burst 32k latency 50ms'));
    quietYarn();
    const daemon = await startDaemon({
      ...QUICK,
      ...NO_DISK,
      network: { interface: WIRE, bandwidth: '20Mbit', dscp: 8 },
    });
    await pinStatus('network', ({ network }) => network.sentBytes && network.cgroups.length > 0);
    await daemon.stop();
  });
}

test('a daemon with no server to ask goes by the release’s five state files', async () => {
  const yarn = quietYarn();
  const untilMs = Date.now() + 3_600_000;
  storeState('hold', { untilMs });
  storeState('handover', { untilMs });
  storeState('forecast', { atMs: Date.now() });
  storeState('cluster');
  storeState('kubernetes');
  // Nothing in the sandbox listens on either port.
  const kubeconfig = writeScratch('kubeconfig', {
    'current-context': 'away',
    contexts: [{ name: 'away', context: { cluster: 'away', user: 'daemon' } }],
    clusters: [{ name: 'away', cluster: { server: 'https://127.0.0.1:6443' } }],
    users: [{ name: 'daemon', user: { token: 'none' } }],
  });
  const daemon = await startDaemon({
    ...QUICK,
    ...NO_DISK,
    'yarn.resourceManagers': ['http://127.0.0.1:8088'],
    kubernetes: { kubeconfig, nodeName: 'worker-1' },
  });
  assert.deepEqual(
    readdirSync(STATE_DIR).filter((name) => name.endsWith('.bad')),
    [],
  );
  const { hold: held, mode, forecast, yarn: sync, kubernetes, cpu } = await daemon.status();
  assert.deepEqual(held, { cpu: 0.25, memory: 0.5, until: new Date(untilMs).toISOString() });
  assert.equal(mode, 'throttle');
  // An error is known only from a minute and a half of history.
  for (const series of ['podsCores', 'onlineCores', 'onlineBytes'])
    assert.equal(typeof forecast[series]?.error, 'number', series);
  assert.equal(sync.nodes, 2);
  assert.equal(kubernetes.policy, 'mixed');
  assert.deepEqual(kubernetes.pods.map((pod) => `${pod.name} ${pod.class}`).sort(), [
    'default/trainer training',
    'default/web online',
  ]);
  assert.deepEqual(kubernetes.pool, {
    source: 'koordinator',
    size: { cpu: 2, memory: 8192 * MIB },
    requested: { cpu: 0.2, memory: 1024 * MIB },
    isStale: false,
  });
  // The policy's share is 90% of the node, and the ConfigMap's ratio is 75% of the pool.
  const ceilings = Object.fromEntries(cpu.ceilings.map(({ name, cores }) => [name, cores]));
  assert.deepEqual([ceilings.share, ceilings.batch], [1.8, 1.5]);
  await untilQuota(yarn, 0.5);
  await pinStatus('restart', (status) => status.kubernetes.error && status.yarn.error && status.host);
});

test('every original in the release’s journal of a node is restored', async (t) => {
  const { yarn } = smallNode(1024);
  const container = Cgroup.make(`${yarn.path}/container_1700000000000_0001_01_000002`);
  const { pid } = startIn(container, ['choom', '-n', 1000, '--', 'sleep', 600]);
  const score = () => Number(readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8'));
  await until('the container', () => score() === 1000);
  const disk = diskOf(FOLDER);

  // The node is put as the release left it when it was killed.
  yarn.bandwidth = [20_000, 100_000];
  yarn.write('cpu.idle', 1);
  yarn.write(LIMIT_FILE, 400 * MIB);
  for (const limit of ['rbps', 'wbps']) setCap(container, disk, limit, 4 * MIB);
  // The journal's cpusets are v1's, which has them in a hierarchy of their own.
  if (!isV2) for (const path of ['/node', yarn.path, container.path]) makeCpuset(path, path === '/node' ? BOTH : FIRST);
  if (!isV2) writeFileSync(join(cpusetFolder(container.path), 'cgroup.procs'), String(pid));
  t.after(await layNetwork('rate 25mbit burst 32k latency 50ms'));
  tc(`qdisc add dev ${WIRE} root handle c07e: htb`);

  const inodeOf = (path, controller) => statSync(dirname(new Cgroup(path).file('any', controller))).ino;
  storeJournal('journal-node', (journal) => {
    for (const one of [...journal.cgroups, ...journal.oomScores]) one.inode = inodeOf(one.path, 'cpu');
    for (const one of journal.memory) one.inode = inodeOf(one.path, 'memory');
    for (const one of journal.disks) {
      one.inode = inodeOf(one.path, 'blkio');
      one.caps = Object.fromEntries(Object.values(one.caps).map((caps) => [disk, caps]));
    }
    const startTime = Number(readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ')[21]);
    Object.assign(journal.oomScores[0].processes[0], { pid, startTime });
    if (isV2) journal.cpusets = null;
    for (const one of journal.cpusets?.cgroups ?? []) {
      one.inode = inodeOf(one.path, 'cpuset');
      one.cpus &&= BOTH;
      one.mems &&= allowed('self', 'Mems');
    }
    journal.egress.index = Number(readFileSync(`/sys/class/net/${WIRE}/ifindex`, 'utf8'));
  });
  const restore = async (...flags) => {
    const { status, stderr } = await cotenant(['restore', ...flags, ...setArgs({ stateDir: STATE_DIR })]);
    assert.deepEqual([status, stderr], [0, '']);
  };

  // The journal also has the ceiling of a share, which outlasts the throttle.
  await restore('--throttle-only');
  assert.equal(yarn.quotaCores, 0.8);
  await restore();
  assert.deepEqual(
    {
      cpu: [yarn.bandwidth, yarn.isIdle, yarn.weight],
      memory: [limitOf(yarn), score()],
      disk: capsOf(container, disk),
      cpuset: [allowed(pid), !isV2 && existsSync(cpusetFolder(yarn.path))],
      network: rootQdisc(),
      hasJournal: existsSync(JOURNAL),
    },
    {
      cpu: [[150_000, 100_000], false, 77],
      memory: [1000 * MIB, 300],
      disk: { wbps: 100 * MIB },
      cpuset: [BOTH, false],
      network: 'noqueue 0:',
      hasJournal: false,
    },
  );
});

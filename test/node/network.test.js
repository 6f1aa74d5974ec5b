// YARN's egress between network namespaces, judged by the classes' counters and by what the far end receives.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, beforeEach, test } from 'node:test';
import { Cgroup, layout, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { startIn } from '../rigs/loads.js';
import {
  ADDRESS,
  layNetwork,
  plugWire,
  readClasses,
  rootQdisc,
  runLoad,
  startLoad,
  tc,
  WIRE,
} from '../rigs/network.js';
import { cleanUpAfterEach } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

// The eBPF sensor is slow to load, and is not under test.
const QUICK = { 'cpu.sensor': 'schedstat' };
const SHAPED = { ...QUICK, 'network.interface': WIRE, 'network.bandwidth': '20Mbit' };
const [OURS, DEFAULT] = ['htb c07e:', 'noqueue 0:'];
const JOURNAL = join(STATE_DIR, 'journal.json');
const [CS1, EF, ECT] = [8 << 2, 46 << 2, 1];
const isBuilt = existsSync(new URL('../../build/Release/egress.bpf.o', import.meta.url));
// Sockets have no cgroup on pure v1, where these cases have no meaning, which is not a skip.
const shaping = (name, run) => layout !== 'v1' && test(name, { skip: !isBuilt && 'built without eBPF' }, run);

cleanUpAfterEach();
after(await layNetwork('rate 25mbit burst 32k latency 50ms'));
beforeEach(plugWire);

const untilNetwork = (daemon, what, holds) =>
  until(what, async () => {
    const { network } = await daemon.status();
    return holds(network) && network;
  });
const untilShaped = (daemon, more = () => true) =>
  untilNetwork(daemon, 'the classes', (network) => network.idleReason === null && more(network));
const untilIdle = (daemon, reason) => untilNetwork(daemon, reason, ({ idleReason }) => reason.test(idleReason));
/** It also brings the next round forward, which spares waiting for it. */
const setMode = (mode) =>
  once(
    request({ socketPath: '/run/cotenant/admin.sock', method: 'POST', path: `/mode/${mode}`, agent: false }).end(),
    'response',
  ).then(([reply]) => reply.resume());
const hurry = () => setMode('enforce');
const journalled = () => (existsSync(JOURNAL) ? JSON.parse(readFileSync(JOURNAL, 'utf8')).egress : null);

/** The class that one datagram went through, and the TOS byte with which it arrived. */
async function send(cgroup, { to = ADDRESS.peer, tos = 0, priority = 0, from, args } = {}) {
  const before = readClasses();
  const [arrived] = await runLoad(cgroup, args ?? ['probe', to, tos, priority], from);
  const now = readClasses();
  return [['yarn', 'other'].find((name) => now[name].packets > before[name].packets), arrived];
}

async function check(settings) {
  const { stdout } = await cotenant(['check', '--json', ...setArgs({ stateDir: STATE_DIR, ...settings })]);
  const { status, detail, fix = '' } = JSON.parse(stdout).checks.find(({ name }) => name === 'network');
  return `${status}: ${detail}; ${fix}`;
}

shaping('YARN’s packets, and only those, go low and marked, and it borrows what a pod leaves', async () => {
  const [pod, container, shuffle] = [makePod(), makeContainer(), Cgroup.make('/hadoop/nodemanager')];
  const nested = Cgroup.make(`${makeContainer().path}/a/b/c`);
  const daemon = await startDaemon({ ...SHAPED, 'network.dscp': 8, 'network.cgroups': ['/hadoop'] });
  assert.deepEqual((await untilShaped(daemon)).gaps, []);

  assert.deepEqual(await send(container), ['yarn', CS1]);
  assert.deepEqual(await send(nested), ['yarn', CS1]);
  assert.deepEqual(await send(shuffle), ['yarn', CS1]);
  assert.deepEqual(await send(container, { tos: EF | ECT, priority: 6 }), ['yarn', CS1 | ECT]);
  assert.deepEqual(await send(container, { to: ADDRESS.switch6, tos: EF | ECT }), ['yarn', CS1 | ECT]);
  assert.deepEqual(await send(container, { args: ['tagged', WIRE, ADDRESS.node, ADDRESS.switch] }), ['yarn', CS1]);
  assert.deepEqual(await send(pod.container, { from: 'pod', tos: EF }), ['other', EF]);
  assert.deepEqual(await send(pod.container), ['other', 0]);
  assert.deepEqual(await send(new Cgroup('/system.slice'), { to: ADDRESS.switch6 }), ['other', 0]);

  const whileSending = async (name, bytes) => {
    const from = readClasses();
    const to = await until(`${name} to send ${bytes} bytes`, () => {
      const now = readClasses();
      return now[name].bytes - from[name].bytes >= bytes && now;
    });
    return { bytes: to.yarn.bytes - from.yarn.bytes, borrowed: to.yarn.borrowed - from.yarn.borrowed };
  };
  startLoad(container, ['bulk', ADDRESS.peer, 4]);
  assert.ok((await whileSending('yarn', 5e5)).borrowed > 0);
  const sentAtWire = (unit) => Number(readFileSync(`/sys/class/net/${WIRE}/statistics/tx_${unit}`, 'utf8'));
  const packetBytes = sentAtWire('bytes') / sentAtWire('packets');
  assert.ok(packetBytes < 9300, `offloaded packets of ${packetBytes} bytes were not split`);
  startLoad(pod.container, ['bulk', ADDRESS.peer, 4], 'pod');
  await whileSending('other', 5e5);
  // As equals, they would send alike.
  const beside = await whileSending('other', 2e6);
  assert.ok(beside.bytes < 7e5, `YARN sent ${beside.bytes} bytes to the pod’s 2 million`);
  await whileSending('yarn', 1);

  await untilShaped(daemon, ({ sentBytes }) => sentBytes.yarn > 5e5 && sentBytes.other > 5e5);
  for (const name of ['yarn', 'other']) {
    const counted = await daemon.metric(`cotenant_network_sent_bytes_total{class="${name}"}`);
    assert.ok(counted > 5e5 && counted <= readClasses()[name].bytes, `${name} has ${counted} bytes`);
  }
  assert.equal(await daemon.metric('cotenant_network_shaped'), 1);
  assert.match((await cotenant(['status'])).stdout, /wire0: 20 Mbit\/s; low class for \/hadoop-yarn, \/hadoop, DSCP 8/);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([rootQdisc(), journalled()], [DEFAULT, null]);
});

shaping('the classes outlive a crash, follow reloads, and go with observe and restore', async () => {
  const [container, file] = [makeContainer(), join(tmpdir(), 'network.yaml')];
  const restore = (...flags) => cotenant(['restore', ...flags, ...setArgs({ stateDir: STATE_DIR })]);
  const configure = (network) => writeFileSync(file, JSON.stringify({ mode: 'enforce', network }));
  const start = () => startDaemon(QUICK, { args: ['--config', file] });
  const reload = (daemon, network) => {
    configure(network);
    daemon.signal('SIGHUP');
  };
  configure({ interface: WIRE, bandwidth: '20Mbit' });
  const crashed = await start();
  await untilShaped(crashed);
  await crashed.stop('SIGKILL');
  await restore('--throttle-only');
  assert.deepEqual(await send(container, { tos: EF }), ['yarn', EF]);

  // Over 32 bits of bytes a second.
  configure({ interface: WIRE, bandwidth: '100Gbit', floor: '10%', dscp: 8 });
  const daemon = await start();
  assert.match((await untilShaped(daemon)).gaps[0], /not under the link’s 10 Gbit\/s/);
  const { rate, ceiling, packets } = readClasses().yarn;
  assert.deepEqual([rate, ceiling, packets], ['10Gbit', '100Gbit', 1]);
  assert.deepEqual(await send(container), ['yarn', CS1]);

  reload(daemon, { interface: 'pod0', bandwidth: '20Mbit' });
  await until('the classes to move', () => rootQdisc('pod0') === OURS);
  assert.deepEqual([rootQdisc(), journalled().interface], [DEFAULT, 'pod0']);
  reload(daemon, {});
  await until('the classes to go', () => rootQdisc('pod0') === DEFAULT && journalled() === null);
  reload(daemon, { interface: WIRE, bandwidth: '20Mbit' });
  await untilShaped(daemon);

  await setMode('observe');
  await untilIdle(daemon, /observe/);
  assert.deepEqual([rootQdisc(), journalled()], [DEFAULT, null]);
  await setMode('enforce');
  assert.equal((await untilShaped(daemon)).repairs, 0);
  await daemon.stop('SIGUSR2');

  tc(`qdisc replace dev ${WIRE} parent c07e:10 handle 7: pfifo`);
  assert.match((await restore()).stderr, /someone else’s qdisc, pfifo 7:/);
  tc(`qdisc del dev ${WIRE} parent c07e:10`);
  assert.match((await restore()).stdout, /restored the egress queues of wire0/);
  assert.deepEqual([rootQdisc(), journalled()], [DEFAULT, null]);
});

shaping('it leaves others’ qdiscs alone, and follows its own, the interface and YARN’s cgroup', async () => {
  tc(`qdisc add dev ${WIRE} clsact`);
  tc(`qdisc add dev ${WIRE} root handle 1: tbf rate 10mbit burst 32k latency 50ms`);
  assert.match(await check(SHAPED), /^warn: not shaped: wire0 has a qdisc that someone else installed, tbf 1:/);
  const daemon = await startDaemon(SHAPED);
  await untilIdle(daemon, /someone else installed, tbf 1:/);
  assert.deepEqual([rootQdisc(), journalled(), await daemon.metric('cotenant_network_shaped')], ['tbf 1:', null, 0]);

  tc(`qdisc del dev ${WIRE} root`);
  assert.deepEqual((await untilShaped(daemon)).cgroups, []);
  assert.match(tc(`qdisc show dev ${WIRE}`), /clsact/);
  for (let times = 0; times < 2; times++) {
    await new Cgroup('/hadoop-yarn').remove();
    const container = makeContainer();
    await hurry();
    await until('the new cgroup to be followed', async () => (await send(container))[0] === 'yarn');
  }

  const damages = [
    () => tc(`filter del dev ${WIRE} parent c07e:`),
    () => tc(`class change dev ${WIRE} classid c07e:20 htb rate 1mbit`),
    () => tc(`qdisc del dev ${WIRE} parent c07e:20`),
    () => tc(`qdisc del dev ${WIRE} root`),
    plugWire,
  ];
  for (const damage of damages) {
    const { repairs } = await untilShaped(daemon);
    damage();
    await hurry();
    await untilShaped(daemon, (network) => network.repairs > repairs);
    assert.deepEqual([(await send(makeContainer()))[0], readClasses().yarn.ceiling], ['yarn', '20Mbit']);
  }

  execFileSync('sh', ['-ec', `ip link set ${WIRE} down; ip link set ${WIRE} name renamed0 up`]);
  await hurry();
  await untilIdle(daemon, /there is no interface wire0/);
  assert.equal(rootQdisc('renamed0'), DEFAULT);
  execFileSync('ip', ['link', 'del', 'renamed0']);
  plugWire();
  await hurry();
  await untilShaped(daemon);

  tc(`qdisc replace dev ${WIRE} root handle 2: htb`);
  await hurry();
  await untilIdle(daemon, /someone else installed, htb 2:/);
  assert.equal(await daemon.stop(), 0);
  assert.deepEqual([rootQdisc(), journalled()], ['htb 2:', null]);
});

shaping('it refuses cgroups that hold pods, and names what it cannot cover', async () => {
  const [pod, container] = [makePod('/node'), makeContainer()];
  const sleepIn = async (enter, prefix = []) => {
    const { pid } = startIn({ enter }, [...prefix, 'sleep', 600]);
    await until('the process to start', () => readFileSync(`/proc/${pid}/comm`, 'utf8') === 'sleep\n');
  };
  await sleepIn(container.enter, ['nsenter', '--net=/run/netns/pod']);
  const expected = [
    /\/node of .* it holds pods$/,
    /\/absent of .* does not exist/,
    /1 of .* another network namespace/,
  ];
  const settings = { ...SHAPED, 'network.cgroups': ['/node', '/absent'] };
  // As LinuxContainerExecutor and an old runtime leave them: moved in the v1 trees alone.
  const onV1Only = (cgroup, home) => [
    ...Cgroup.make(home).enter,
    ...['sh', '-ec', `echo $$ >${cgroup.file('cgroup.procs')}; exec "$@"`, 'sh'],
  ];
  if (layout === 'hybrid') {
    await sleepIn(onV1Only(container, '/nodemanager'));
    await sleepIn(onV1Only(pod.container, '/runtime'));
    settings['network.cgroups'].push('/runtime');
    expected.splice(2, 0, /\/runtime of .* pods’ processes/, /1 of .* on v1 only; list \/nodemanager in network/);
  }
  const { gaps, cgroups } = await untilShaped(await startDaemon(settings));
  assert.equal(gaps.length, expected.length, gaps.join('\n'));
  for (const [at, pattern] of expected.entries()) assert.match(gaps[at], pattern);
  assert.deepEqual(cgroups, ['/hadoop-yarn']);
  assert.deepEqual(await send(pod.container), ['other', 0]);
  settings['network.cgroups'] = ['/nodemanager'];
  const finding = await check(settings);
  assert.match(finding, /^warn: .* has the daemon’s classes.*another network namespace/);
  assert.doesNotMatch(finding, /v1 only|shuffle/);
  assert.match(await check({ ...settings, 'yarn.adoptFromPod': true }), /shuffle .* cannot be covered .* in a pod;/);
  assert.match(await check(SHAPED), /shuffle.* need network.cgroups, which takes no pod’s/);
  if (layout === 'hybrid') {
    await sleepIn(onV1Only(container, pod.container.path));
    assert.match(await check(settings), /v1 only; network.cgroups cannot take .* it is inside a pod/);
  }
});

shaping('without the right, or the journal, it installs nothing and says why', async () => {
  const unable = await startDaemon(SHAPED, { prefix: ['setpriv', '--bounding-set=-net_admin,-sys_admin'] });
  await untilIdle(unable, /CAP_NET_ADMIN.*network\.conf/);
  await unable.stop();
  mkdirSync(STATE_DIR, { recursive: true });
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'ro', 'tmpfs', STATE_DIR]);
  try {
    const daemon = await startDaemon(SHAPED);
    await untilIdle(daemon, /journal .* cannot be written/);
    assert.equal(rootQdisc(), DEFAULT);
    await daemon.stop();
  } finally {
    execFileSync('umount', [STATE_DIR]);
  }
});

if (layout === 'v1') {
  test('on pure v1 it installs nothing and says why', async () => {
    await untilIdle(await startDaemon(SHAPED), /only in cgroup v2’s tree/);
    assert.match(await check(SHAPED), /^warn: not shaped: .*boot with v2 or hybrid/);
    assert.deepEqual([rootQdisc(), journalled()], [DEFAULT, null]);
  });
}

// Servers that go wrong under a daemon that had settled. The long form runs every fault of every server.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { cotenant, setArgs } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { fill, hold, smallNode } from '../rigs/memory.js';
import { cleanUpAfterEach, untilFloor, untilUnlimited } from '../rigs/scene.js';
import { FULL_SIZE, MockServers, podObject } from '../rigs/servers/mock-servers.js';
import { SERVER_FAULTS } from '../rigs/servers/server-faults.js';
import { until } from '../rigs/wait.js';
import { isLong } from './form.js';

cleanUpAfterEach();

// The largest reply that is allowed is 32 MiB, and it is held as bytes, as text and as garbage.
const MOST_GROWTH_MIB = 256;
// A watch may be silent for 150 s.
const ERRORS_MS = 240_000;
const SETTINGS = {
  'cpu.prevent': false,
  'batch.enabled': false,
  // The node is shrunk from the start, so that a stop has something to undo at the RM.
  'yarn.capacity': { vcores: 4, memory: '4Gi' },
};
const yarnError = ({ yarn }) => yarn.error;
const readError = ({ kubernetes }) => kubernetes.error;
const SERVERS = {
  rm: { label: 'the RM', errorIn: yarnError },
  rpc: { label: 'the admin RPC', errorIn: yarnError },
  nm: { label: 'the NodeManager', errorIn: yarnError },
  list: { label: 'a list', errorIn: readError },
  watch: { label: 'a watch', errorIn: readError },
  write: { label: 'a write', errorIn: ({ kubernetes }) => kubernetes.writeError },
};

const SHORT = [
  { rm: 'hangs', list: 'sends endless pages', write: 'drips' },
  { rpc: 'sends without end', watch: 'sends endless valid events', write: 'refuses' },
  { nm: 'sends huge numbers', watch: 'sends endless distinct pods', write: 'sends an endless body' },
  { rm: 'is down', list: 'sends half a million bad items', write: 'sends bad JSON' },
];

/** The servers of one lane hide each other's faults, so each daemon meets one fault from each lane. */
function everyFault() {
  const lane = (...servers) => servers.flatMap((one) => Object.keys(SERVER_FAULTS[one]).map((name) => [one, name]));
  const lanes = [lane('rm', 'rpc', 'nm'), lane('list', 'watch'), lane('write')];
  return Array.from({ length: Math.max(...lanes.map(({ length }) => length)) }, (_, at) => {
    const { write, ...reads } = Object.fromEntries(lanes.map((faults) => faults[at % faults.length]));
    // The whole API server is down then.
    return reads.list === 'is down' ? reads : { ...reads, write };
  });
}

const mebibytesOf = ({ pid }, field) =>
  RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;

/** Looks at the daemon throughout, since an error need not show between two tries. */
function observe(daemon, faults) {
  const seen = { readiness: new Set(), errors: new Map(faults.map(({ server }) => [server, new Set()])) };
  let isOver = false;
  const look = async () => {
    seen.readiness.add((await fetchText('/readyz').catch((error) => ({ status: error.message }))).status);
    const status = await daemon.status();
    for (const [server, errors] of seen.errors) errors.add(SERVERS[server].errorIn(status));
    await new Promise((resolve) => setTimeout(resolve, 50));
  };
  const looking = until('the end', () => isOver || look(), Infinity);
  const end = () => {
    isOver = true;
    return looking;
  };
  return { ...seen, end };
}

async function proveProtection(daemon, { pod, yarn, containers }) {
  const work = spin(containers[0].cgroup, 4);
  const burst = spin(pod.container, 2);
  await untilFloor(yarn);
  await burst.stop();
  await untilUnlimited(yarn);
  await work.stop();

  const claim = hold(pod.container, 600, { perSecond: 500 });
  await until('an eviction', () => daemon.events('container_evicted').length > 0 && !containers[1].isAlive);
  assert.notEqual(await claim.held, null);
  assert.ok(claim.isAlive);
}

async function trial(t, faults) {
  const { pod, yarn } = smallNode(1024);
  const containers = await fill(yarn, [160, 160]);
  const servers = new MockServers();
  t.after(() => servers.stop());
  servers.pods = [podObject(pod.path.split('/pod').at(-1))];
  const daemon = await startDaemon({ ...(await servers.start()), ...SETTINGS });
  await until('the daemon to settle', async () => {
    const status = await daemon.status();
    return status.kubernetes.state === 'connected' && servers.size.memory < FULL_SIZE.memory;
  });
  const settledMib = mebibytesOf(daemon, 'VmRSS');

  const seen = observe(daemon, faults);
  t.after(seen.end);
  for (const { server, misbehave } of faults) servers.inject(server, misbehave);
  // A closed port counts nothing. There the error is the proof.
  const isReached = ({ server, misbehave, error }) =>
    misbehave === 'down' ? [...seen.errors.get(server)].some((one) => error.test(one)) : servers.routes[server].shown;
  // It writes only when it has news, such as the throttle.
  await until('the servers to be reached', () => faults.every((one) => one.server === 'write' || isReached(one)));
  await proveProtection(daemon, { pod, yarn, containers });

  const areShown = () => {
    for (const { server, error } of faults) assert.match([...seen.errors.get(server)].join('\n'), RegExp(error, 'm'));
    return faults.every(isReached);
  };
  const growthMib = () => mebibytesOf(daemon, 'VmHWM') - settledMib;
  await until('the errors to show', () => growthMib() > MOST_GROWTH_MIB || areShown(), ERRORS_MS);
  await seen.end();
  t.diagnostic(`from ${settledMib.toFixed(0)} MiB, its memory grew by ${growthMib().toFixed(0)} MiB at most`);
  assert.ok(growthMib() <= MOST_GROWTH_MIB, `it grew by ${growthMib()} MiB`);
  assert.deepEqual([...seen.readiness], [200]);

  // The node's size cannot be put back without the RM, and must then stay in the journal.
  const needsRestore = faults.some(({ server }) => server === 'rm' || server === 'rpc');
  let exitStatus;
  void daemon.stop().then((status) => (exitStatus = status));
  await until('the stop', () => exitStatus !== undefined);
  assert.deepEqual([exitStatus, yarn.quotaCores], [needsRestore ? 1 : 0, Infinity]);
  await servers.heal();
  const { status, stderr } = await cotenant(['restore', ...setArgs({ stateDir: STATE_DIR })]);
  assert.deepEqual([status, stderr, servers.size], [0, '', FULL_SIZE]);
}

for (const chosen of isLong ? everyFault() : SHORT) {
  const faults = Object.entries(chosen).map(([server, name]) => {
    const [misbehave, error] = SERVER_FAULTS[server][name];
    return { server, name, misbehave, error };
  });
  const names = faults.map(({ server, name }) => `${SERVERS[server].label} ${name}`);
  test(`protection goes on while ${names.join(', ')}`, (t) => trial(t, faults));
}

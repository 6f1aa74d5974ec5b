import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadConfig } from '../../../../dist/config/load.js';
import { fault } from '../../../../dist/model/errors.js';
import { UnusedMemoryTask } from '../../../../dist/yarn/capacity/overcommit/unused-memory.js';
import { scratch } from '../../scratch.js';

const GIB = 2 ** 30;
const YARN = '/batch/hadoop-yarn';
const SIZE = { 'resource.memory-mb': '8192', 'opportunistic-containers-max-queue-length': '0' };

const pathOf = (uid) => `/kubepods/${uid.startsWith('best') ? 'besteffort' : 'burstable'}/pod${uid}`;
const listed = (cgroupUid, gib, more) => ({
  cgroupUid,
  requests: { memory: gib * GIB },
  batchRequests: { memory: 0 },
  nodeManager: null,
  ...more,
});

/** `pods` and `cgroups` give GiB that are `used`, and their `max` and `high`. Resolves with what the task publishes. */
async function read(t, { pods = {}, cgroups, api, conf = SIZE, journalled = [], isElastic = false }) {
  const all = {
    [YARN]: {},
    ...cgroups,
    ...Object.fromEntries(Object.entries(pods).map(([uid, one]) => [pathOf(uid), one])),
  };
  const files = Object.entries(all).flatMap(([path, { used = 0, max, high }]) => [
    [`${path}/memory.current`, `${(used + 1) * GIB}\n`],
    [`${path}/memory.stat`, `anon ${used * GIB}\nfile ${GIB}\nshmem 0\nactive_file ${GIB}\ninactive_file 0\n`],
    [`${path}/memory.max`, `${max ? max * GIB : 'max'}\n`],
    [`${path}/memory.high`, `${high ? high * GIB : 'max'}\n`],
  ]);
  const memory = { version: 2, mountPoint: scratch(t, Object.fromEntries(files)), root: '/', name: '' };
  const state = {
    running: [{ id: 'c', allocation: { memoryMb: 1024 } }],
    containerFacts: { isElastic },
    requests: { memory: null },
    cluster: api && { pods: api },
    planned: { podIndex: { nodeManagers: api?.flatMap(({ nodeManager }) => nodeManager ?? []) ?? [] } },
    topology: {
      yarnPath: YARN,
      podRoots: ['/kubepods'],
      pods: Object.keys(pods).map((uid) => ({ uid, path: pathOf(uid) })),
    },
  };
  const nodeManager = {
    async get(path) {
      const value = conf[path.replace('/conf?name=yarn.nodemanager.', '')];
      if (value === undefined) throw fault('HTTP_404', 'no such property');
      return { property: { value } };
    },
  };
  const { config } = loadConfig('/dev/null', ['memory.overcommit=150%'], { env: {} });
  const parts = { config, hierarchies: { memory }, journal: { contents: { memory: journalled } } };
  const task = new UnusedMemoryTask(
    { state, publish: (news) => Object.assign(state, news), wake() {} },
    parts,
    nodeManager,
  );
  task.run();
  await new Promise(setImmediate);
  task.run();
  return state.unusedMemory;
}

test('each pod is promised the rest of its request, whatever the others use, and one that waits all of it', async (t) => {
  const pods = { a: { used: 1 }, greedy: { used: 9 }, 'best-batch': { used: 1 }, manager: {} };
  const api = [
    listed('a', 4),
    listed('greedy', 2),
    listed('best-batch', 0, { batchRequests: { memory: 3 * GIB } }),
    listed('waiting', 8),
    listed('manager', 16, { nodeManager: {} }),
  ];
  const { promisedBytes, obstacle } = await read(t, { pods, api });
  assert.deepEqual([promisedBytes / GIB, obstacle], [3 + 2 + 8, null]);
});

test('without Kubernetes a limit stands for the request, and a pod that has none rules overcommit out', async (t) => {
  const pods = { a: { used: 1, max: 4 }, best: { used: 2 } };
  const { promisedBytes, obstacle } = await read(t, { pods });
  assert.deepEqual([promisedBytes / GIB, obstacle], [3, null]);
  assert.equal((await read(t, { pods: { ...pods, b: { used: 1 } } })).obstacle, 'pod_requests');
});

test('a limit on YARN or above it counts, but not the node’s nor the daemon’s own', async (t) => {
  const limitGib = async (cgroups, journalled) => (await read(t, { cgroups, journalled })).limitBytes / GIB;
  assert.equal(await limitGib({ '/': { max: 4 } }), Infinity);
  assert.equal(await limitGib({ '/batch': { max: 8 }, [YARN]: { high: 9 } }), 8);
  assert.equal(await limitGib({ [YARN]: { high: 2, max: 9 } }, [{ path: YARN, limitBytes: null }]), 9);
  assert.equal(await limitGib({ [YARN]: { high: 2 } }, [{ path: YARN, limitBytes: 7 * GIB }]), 7);
});

test('it stands back from a NodeManager that would kill for it, or does not say', async (t) => {
  const cases = [
    ['elastic', { isElastic: true }],
    ['queueing', { conf: { ...SIZE, 'opportunistic-containers-max-queue-length': '10' } }],
    ['queueing', { conf: { ...SIZE, 'opportunistic-containers-queue-policy': 'BY_RESOURCES' } }],
    ['unstated_size', { conf: { ...SIZE, 'resource.memory-mb': '-1' } }],
    ['unknown', { conf: {} }],
  ];
  for (const [obstacle, node] of cases) assert.equal((await read(t, node)).obstacle, obstacle);
});

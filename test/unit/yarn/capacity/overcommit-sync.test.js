// What the RM is sent for an overcommit, by the sync and by the journal.
import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { loadConfig } from '../../../../dist/config/load.js';
import { Restore } from '../../../../dist/journal/restore.js';
import { NOTHING_DESIRED } from '../../../../dist/yarn/capacity/desired.js';
import { leaveOvercommit, restoreNode } from '../../../../dist/yarn/capacity/journal.js';
import { NodeSync } from '../../../../dist/yarn/capacity/node-sync.js';
import { syncSettings } from '../../../../dist/yarn/capacity/settings.js';
import { answerJson } from '../../../rigs/servers/misbehaviours.js';
import { MockServers, NODE_ID, nodeReport } from '../../../rigs/servers/mock-servers.js';
import { CALM, FAR } from './model-capacity.js';

const SIZE = { vcores: 8, memoryMb: 8192 };
const DESIRED = {
  ...NOTHING_DESIRED,
  mode: 'enforce',
  cpuShare: 1,
  memory: { ...CALM, node: { totalBytes: 2 ** 34 } },
  overcommit: { allocatedMb: 8192, unusedMb: 5000, usedMb: 3000, roomMb: 9000, limits: [], obstacle: null },
};

/** A full node. `sent` has the memory and the timeout of each resize. */
async function fullNode(t, { maximumMb = 8192, totalMb = 8192, key = 'memory.overcommit=150%' } = {}) {
  const servers = new MockServers();
  const { 'yarn.resourceManagers': urls, 'yarn.nodeManager': url } = await servers.start();
  t.after(() => servers.stop());
  servers.size = { memory: totalMb, vCores: 8 };
  const scene = { usedMb: 8192, sent: [] };
  servers.routes.rm.misbehave = async (response, address, request) => {
    if (request.method === 'POST') {
      const { resource, overCommitTimeout } = await json(request);
      servers.size = resource;
      scene.sent.push([resource.memory, overCommitTimeout]);
      return answerJson({})(response);
    }
    if (!address.pathname.endsWith(NODE_ID)) return servers.routes.rm.behave(response, address, request);
    const used = { usedMemoryMB: scene.usedMb, usedVirtualCores: 8, numContainers: 8 };
    return answerJson({ node: { ...nodeReport(servers.size).node, ...used } })(response);
  };
  const keys = [`yarn.resourceManagers=${urls}`, `yarn.nodeManager=${url}`, key];
  const stated = { size: SIZE, minimum: {}, maximum: maximumMb ? { memoryMb: maximumMb } : {} };
  const settings = syncSettings(loadConfig('/dev/null', keys, { env: {} }).config, stated);
  const journal = { contents: { node: null }, update: async (change) => Object.assign(journal.contents, change()) };
  const start = () => new NodeSync({ ...settings, nodes: 1 }, journal, { emit() {}, record() {}, decommission() {} });
  const sync = start();
  const round = async (desired) => {
    await sync.reconcile(() => ({ ...DESIRED, ...desired }), 'keep');
    assert.equal(sync.status.error, null);
    return sync.status;
  };
  return Object.assign(scene, { journal, round, sync, start });
}

test('the node does not grow where that could raise the cluster’s maximum allocation', async (t) => {
  for (const maximumMb of [16_384, null]) {
    const node = await fullNode(t, { maximumMb });
    assert.deepEqual([(await node.round()).overcommit.bound, node.sent], ['maximum_allocation', []]);
  }
});

test('a crash leaves the RM a deadline for the extra, and a stop has it preempted', async (t) => {
  const node = await fullNode(t);
  await node.round();
  node.usedMb = 10_240;
  const { overcommitMs } = node.journal.contents.node;
  assert.ok(overcommitMs >= 180_000);
  await leaveOvercommit(new Restore({}, node.journal));
  await restoreNode(node.journal.contents.node);
  assert.deepEqual(node.sent, [
    [10_271, -1],
    [8192, overcommitMs],
    [8193, 0],
    [8192, FAR],
  ]);
});

test('a size that is marked as overcommitted is not taken for the full one, and any other is', async (t) => {
  for (const [totalMb, fullMb, key] of [
    [10_271, 8192],
    [10_240, 10_240],
    [65_535, 65_535],
    [10_271, 10_271, 'mode=enforce'],
  ]) {
    const node = await fullNode(t, { totalMb, key });
    assert.equal((await node.round({ overcommit: undefined })).capacity.memoryMb, fullMb);
  }
});

test('a successor takes an overcommit back without waiting for its first turn', async (t) => {
  const node = await fullNode(t);
  const short = { ...DESIRED.overcommit, roomMb: 3000 };
  assert.equal(node.start().overcommitNews(short, 'enforce'), undefined);
  await node.round();
  const news = [
    [short, 'enforce'],
    [short, 'throttle'],
    [DESIRED.overcommit, 'enforce'],
  ];
  assert.deepEqual(
    news.map((args) => node.start().overcommitNews(...args)),
    ['short', undefined, undefined],
  );
});

test('the journal’s entry does not follow the cluster’s size, so that a full disk stops no call', async (t) => {
  const node = await fullNode(t);
  await node.round();
  const entry = structuredClone(node.journal.contents.node);
  node.usedMb = 10_240;
  node.sync.connection.nodes = 5000;
  await node.round({ overcommit: undefined });
  assert.deepEqual([node.journal.contents.node, node.sent.length], [entry, 2]);
});

test('a restore without the journal knows an overcommit by its mark', async (t) => {
  const node = await fullNode(t);
  await node.round();
  node.usedMb = 10_240;
  await restoreNode({ ...node.journal.contents.node, overcommitMs: undefined }, { hasJournal: false });
  assert.deepEqual(node.sent.slice(1), [
    [8193, 0],
    [8192, FAR],
  ]);
});

test('nothing is offered, or promised, while yarn-operator sets the size', async (t) => {
  const node = await fullNode(t);
  assert.deepEqual([(await node.round({ yieldsTo: () => true })).overcommit, node.sent], [null, []]);
});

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
import { answerJson } from '../../../rigs/misbehaviours.js';
import { MockServers, NODE_ID, nodeReport } from '../../../rigs/mock-servers.js';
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
async function fullNode(t, { maximumMb = 8192, totalMb = 8192 } = {}) {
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
  const keys = [`yarn.resourceManagers=${urls}`, `yarn.nodeManager=${url}`, 'memory.overcommit=150%'];
  const stated = { size: SIZE, minimum: {}, maximum: maximumMb ? { memoryMb: maximumMb } : {} };
  const settings = syncSettings(loadConfig('/dev/null', keys, { env: {} }).config, stated);
  const journal = { contents: { node: null }, update: async (change) => Object.assign(journal.contents, change()) };
  const sync = new NodeSync({ ...settings, nodes: 1 }, journal, { emit() {}, record() {}, decommission() {} });
  const round = async (desired) => {
    await sync.reconcile(() => ({ ...DESIRED, ...desired }), 'keep');
    assert.equal(sync.status.error, null);
    return sync.status;
  };
  return Object.assign(scene, { journal, round });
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
  for (const [totalMb, fullMb] of [
    [10_271, 8192],
    [10_240, 10_240],
  ]) {
    const node = await fullNode(t, { totalMb });
    assert.equal((await node.round({ overcommit: undefined })).capacity.memoryMb, fullMb);
  }
});

test('nothing is offered, or promised, while yarn-operator sets the size', async (t) => {
  const node = await fullNode(t);
  assert.deepEqual([(await node.round({ yieldsTo: () => true })).overcommit, node.sent], [null, []]);
});

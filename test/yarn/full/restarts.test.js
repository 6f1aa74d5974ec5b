// Two ResourceManagers, and a NodeManager on a port of the kernel's choice, as it is by default.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Cluster } from '../../../dist/yarn/client/cluster.js';
import { STATE_DIR } from '../../rigs/daemon.js';
import { ClusterScene, FULL, SHRINK, untilError } from '../../rigs/servers/cluster-scene.js';
import { until } from '../../rigs/wait.js';

const EXCLUDED = join(tmpdir(), 'excluded-nodes');
writeFileSync(EXCLUDED, '');

describe('a cluster whose servers come and go', () => {
  const properties = { 'yarn.nodemanager.address': 'localhost:0', 'yarn.resourcemanager.nodes.exclude-path': EXCLUDED };
  const scene = new ClusterScene({ ha: true, properties });

  /** Being right by luck is not enough: it must correct somebody else's resize, and give the whole node back. */
  async function assertInControl(daemon) {
    await scene.untilSynced(daemon);
    await scene.yarn.resize({ vcores: 7, memoryMb: 7000 });
    await scene.untilSynced(daemon);
    assert.equal(await daemon.stop(), 0);
    await scene.untilSize(FULL);
  }

  test('a redirect is followed to a configured RM, and to no other', async () => {
    const { rmUrls, nmUrl: nodeManager, nodeId } = scene.yarn;
    const connect = (resourceManagers) => new Cluster({ user: 'yarn', nodeManager, resourceManagers }).findActive();
    const [knowsBoth, knowsOne] = [await connect(rmUrls), await connect([rmUrls[1]])];
    await scene.yarn.activate(0);
    await until('the node to register', () => scene.yarn.node());
    assert.equal((await knowsBoth.readNode(nodeId)).id, nodeId);
    assert.equal(knowsBoth.url, rmUrls[0]);
    await assert.rejects(knowsOne.readNode(nodeId), /redirects to http:\/\/127.0.0.11:8088, which is not in yarn\./);
  });

  test('it converges when the active RM dies, and check warns of the dead one', async () => {
    const daemon = await scene.startAndShrink();
    await scene.yarn.stopResourceManager();
    await untilError(daemon, /no active ResourceManager.*ECONNREFUSED.*STANDBY/);
    await scene.yarn.activate(1);
    await assertInControl(daemon);
    const found = await scene.check();
    assert.match(found.failover, /^warn http:\/\/127.0.0.11:8088.*→ start the ResourceManager/);
    assert.deepEqual([found.status, found.resize], [0, 'ok over REST']);
  });

  test('it converges when the RM restarts', async () => {
    const daemon = await scene.startAndShrink();
    await scene.yarn.stopResourceManager();
    await scene.yarn.startResourceManager();
    await scene.yarn.activate(1);
    await assertInControl(daemon);
  });

  test('it follows the NodeManager to a new port, and check explains its absence', async () => {
    const daemon = await scene.startAndShrink();
    const { nodeId } = scene.yarn;
    await scene.yarn.stopNodeManager();
    const found = await scene.check();
    assert.match(found['node-manager'], /^fail .*ECONNREFUSED.*→ start the NodeManager/);
    assert.match(found['resource-manager'], /^ok .* is ACTIVE/);
    await scene.yarn.startNodeManager();
    assert.notEqual(scene.yarn.nodeId, nodeId);
    await scene.untilSynced(daemon);
    assert.equal(JSON.parse(readFileSync(`${STATE_DIR}/journal.json`, 'utf8')).node.nodeId, scene.yarn.nodeId);
    await assertInControl(daemon);
  });

  test('a decommissioning node is sent nothing, not even by a stop, until it is back', async () => {
    const { yarn } = scene;
    const exclude = async (hosts, state, ...flags) => {
      writeFileSync(EXCLUDED, hosts);
      await yarn.rmadmin('-refreshNodes', ...flags);
      await until(`the node to be ${state}`, async () => (await yarn.node()).state === state);
    };
    // The RM logs this for every resize that it is asked for, and not for its own.
    const resizes = () => yarn.resourceManagerLog().split('OPERATION=updateNodeResource').length - 1;
    await scene.runContainers(1);
    const first = await scene.startAndShrink();
    await exclude('localhost\n', 'DECOMMISSIONING', '-g', '3600', '-server');
    const earlier = resizes();
    assert.ok(earlier > 0);
    await untilError(first, /DECOMMISSIONING, so it is left alone/);
    assert.match((await scene.check())['resource-manager'], /^fail .*DECOMMISSIONING/);
    assert.equal(await first.stop(), 1);
    const second = await scene.start(SHRINK);
    await untilError(second, /DECOMMISSIONING/);
    assert.equal(resizes(), earlier);

    await exclude('', 'RUNNING');
    await assertInControl(second);
  });
});

// The admin RPC under the other kinds of security, and Kerberos when things go wrong.
import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { describe, test } from 'node:test';
import { cotenant } from '../../rigs/cli.js';
import { fetchText } from '../../rigs/daemon.js';
import { ClusterScene, FULL, GPUS, SHRINK, tap, untilError } from '../../rigs/servers/cluster-scene.js';

const RM = 'rm1.cluster.test';

describe('simple authentication, with ACLs and GPUs', () => {
  const scene = new ClusterScene({ properties: { ...GPUS, 'yarn.acl.enable': true, 'yarn.admin.acl': 'yarn' } });

  test('the node keeps its GPUs, and Kerberos is never loaded', async () => {
    const daemon = await scene.startAndShrink();
    assert.equal(await scene.gpus(), 2);
    assert.match(scene.yarn.resourceManagerLog(), /memory:3072, vCores:3, yarn.io\/gpu: 2> in -1 ms/);
    assert.doesNotMatch(readFileSync(`/proc/${daemon.pid}/maps`, 'utf8'), /koffi|libgssapi/);
    assert.equal(await daemon.stop(), 0);
    await scene.untilSize(FULL);
    assert.equal(await scene.gpus(), 2);
  });

  test('the RPC asks for an administrator', async () => {
    assert.match((await scene.check({ 'yarn.user': 'visitor' })).resize, /^fail .*visitor.*→ .*yarn.admin.acl/);
  });

  test('a keytab is not used where nobody asks for it', async () => {
    assert.match((await scene.check({ 'yarn.kerberos.keytab': '/none' })).resize, /^ok .*\(simple\)/);
  });

  test('a dead admin address is passed over', async () => {
    const found = await scene.check({ 'yarn.adminAddresses': ['127.0.0.1:1', 'localhost:8033'] });
    assert.match(found.resize, /^ok over the admin RPC at localhost:8033/);
  });
});

describe('`integrity`, with service-level authorization', () => {
  const scene = new ClusterScene({
    secure: true,
    properties: {
      ...GPUS,
      'hadoop.rpc.protection': 'authentication,integrity',
      'hadoop.security.authorization': true,
      'security.resourcemanager-administration.protocol.acl': 'cotenant',
    },
  });

  test('the strongest level on offer is taken', async (t) => {
    const wire = await tap(t, RM, 8033);
    assert.match((await scene.check({ 'yarn.adminAddresses': [wire.address] })).resize, /^ok .*Kerberos, integrity/);
    assert.match(wire.sent(), /updateNodeResource/);
  });

  for (const [reply, what] of [
    [1, 'proof of who it is'],
    [2, 'list of levels'],
    [4, 'answer'],
  ]) {
    test(`it refuses the server’s ${what} if that was altered on the way`, async (t) => {
      const alter = (chunk, count) => (count === reply ? chunk.fill(chunk.at(-1) ^ 1, chunk.length - 1) : chunk);
      const { address } = await tap(t, RM, 8033, alter);
      assert.match(
        (await scene.check({ 'yarn.adminAddresses': [address] })).resize,
        /^fail .*(integrity check|invalid signature|Integrity Check)/,
      );
    });
  }

  test('check explains a user that the policy leaves out', async () => {
    const keytab = scene.yarn.security.kdc.addPrincipals('visitor', ['visitor']);
    const found = await scene.check({ 'yarn.kerberos': { keytab, principal: 'visitor' } });
    assert.match(found.resize, /^fail .*→ .*security.resourcemanager-administration.protocol.acl/);
  });

  test('it gets a new ticket when the RM’s key has changed, and reads a new keytab of its own', async () => {
    const { kdc, properties, settings } = scene.yarn.security;
    await scene.startAndShrink();
    for (const keytab of [properties['yarn.resourcemanager.keytab'], settings['yarn.kerberos.keytab']]) rmSync(keytab);
    kdc.rekey('rm', [`rm/${RM}`]);
    kdc.rekey('cotenant', ['cotenant/worker.cluster.test']);
    await cotenant(['mode', 'observe']);
    await scene.untilSize(FULL);
  });

  test('it says when the KDC is down, and recovers', async () => {
    const { kdc } = scene.yarn.security;
    await kdc.stop();
    let daemon;
    try {
      assert.match((await scene.check())['node-manager'], /^fail .*Cannot contact any KDC.*→ .*krb5.conf/);
      daemon = await scene.start(SHRINK);
      await untilError(daemon, /Cannot contact any KDC/);
    } finally {
      await kdc.start();
    }
    await scene.untilSynced(daemon);
  });

  test('a KDC that hangs holds nothing else up', async () => {
    const { kdc } = scene.yarn.security;
    process.kill(kdc.pid, 'SIGSTOP');
    let daemon;
    try {
      daemon = await scene.start(SHRINK);
      await untilError(daemon, /no answer from the KDC/);
      assert.equal((await fetchText('/readyz')).status, 200);
    } finally {
      process.kill(kdc.pid, 'SIGCONT');
    }
    await scene.untilSynced(daemon);
  });
});

describe('`authentication`, with no Kerberos on the web', () => {
  const scene = new ClusterScene({
    secure: true,
    properties: {
      'hadoop.rpc.protection': 'authentication',
      'hadoop.http.authentication.type': 'simple',
      'hadoop.http.filter.initializers': 'org.apache.hadoop.http.lib.StaticUserWebFilter',
    },
  });

  test('REST takes no writes, so the RPC is used', async () => {
    assert.match((await scene.check()).resize, /^ok .*\(Kerberos, authentication\), since REST answers HTTP 403/);
    assert.equal(await (await scene.startAndShrink()).stop(), 0);
    await scene.untilSize(FULL);
  });

  test('check asks for a keytab', async () => {
    assert.match((await scene.check({ 'yarn.kerberos': null })).resize, /^fail .*→ set yarn.kerberos.keytab/);
  });
});

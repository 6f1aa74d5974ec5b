// Two ResourceManagers with Kerberos, `privacy`, SPNEGO, HTTPS and ACLs, and a node with GPUs.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { connect, createServer } from 'node:tls';
import { Cgroup, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';
import { fetchText, STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { ClusterScene, FULL, GPUS, SHRINK, SMALL, tap } from '../rigs/servers/cluster-scene.js';
import { until } from '../rigs/wait.js';

const JOURNAL = `${STATE_DIR}/journal.json`;
const PREEMPTED = -102;
const ACTIVE = 'rm2.cluster.test';

describe('a secured cluster', () => {
  const scene = new ClusterScene({ secure: true, ha: true, properties: GPUS });
  const keytabFor = (principal, lifetime) => ({
    'yarn.kerberos.keytab': scene.yarn.security.kdc.addPrincipals(principal.replace('/', '-'), [principal], lifetime),
    'yarn.kerberos.principal': principal,
  });

  test('check reaches every server, past the standby, and changes nothing', async () => {
    const found = await scene.check({ 'yarn.nodeManager': 'https://127.0.0.1:8044' });
    assert.equal(found['node-manager'], 'ok https://127.0.0.1:8044 is worker.cluster.test:8041');
    assert.equal(found['resource-manager'], `ok https://${ACTIVE}:8090 has ${FULL} for worker.cluster.test:8041`);
    assert.equal(found.failover, 'ok https://rm1.cluster.test:8090 is STANDBY');
    assert.match(found.resize, /^ok over the admin RPC at rm2\S+:8033 \(Kerberos, privacy\).*yarn.io\/gpu/);
    assert.equal(found.status, 0);
    assert.equal(await scene.size(), FULL);
  });

  test('a busy pod shrinks the node, which keeps its GPUs and its containers', async (t) => {
    const pod = makePod();
    await scene.runContainers(4, { memoryMb: 1536 });
    const wire = await tap(t, ACTIVE, 8033);
    const daemon = await scene.start({ 'yarn.adminAddresses': [wire.address] });
    await until('adoption', () => new Cgroup('/hadoop-yarn').children.length === 4);
    t.after(spin(pod.container, 2).stop);
    await until('a small node', async () => (await scene.yarn.node()).availMemoryMB < 0);
    assert.equal(await scene.gpus(), 2);
    assert.equal(await daemon.stop(), 0);
    await scene.untilSize(FULL);
    assert.deepEqual([await scene.gpus(), scene.job.finished], [2, []]);
    assert.match(wire.sent(), /^hrpc/);
    assert.doesNotMatch(wire.sent(), /updateNodeResource/);
  });

  test('Hadoop’s own folder is enough, once the NodeManager’s user is an administrator', async () => {
    const { confDir, security } = scene.yarn;
    await scene.untilSynced(
      await startDaemon({
        'yarn.confDir': confDir,
        'yarn.tls.ca': security.authority.ca,
        // This host's short name, which the certificate lacks.
        'yarn.nodeManager': 'https://worker:8044',
        ...SHRINK,
      }),
    );
    assert.equal(await scene.gpus(), 2);
  });

  test('containers are preempted over the RPC too', async () => {
    await scene.runContainers(3);
    await scene.start({ 'yarn.capacity.memory': '1Gi', 'eviction.grace': '1s' });
    await until('the preemption', () => scene.job.finished.length > 0);
    assert.deepEqual([scene.job.finished[0].exitStatus, await scene.gpus()], [PREEMPTED, 2]);
  });

  test('restore needs only the journal, and no secret is shown or kept', async () => {
    const { cert, key } = scene.yarn.security.authority.issue('secretive');
    const settings = { 'log.level': 'debug', 'yarn.tls.cert': cert, 'yarn.tls.key': key };
    const daemon = await scene.startAndShrink(settings);
    const config = await cotenant(['config', ...setArgs({ ...scene.settings, ...settings })]);
    const shown = [JSON.stringify([daemon.logs, await daemon.status()]), (await fetchText('/metrics')).body];
    const everything = [...shown, config.stdout, readFileSync(JOURNAL, 'utf8')].join('\n');
    // A keytab's entry ends with its key and a version of four bytes.
    const kerberosKey = readFileSync(scene.settings['yarn.kerberos.keytab']).subarray(-36, -4);
    const secrets = [
      readFileSync(key, 'utf8').split('\n')[1],
      kerberosKey.toString('hex'),
      kerberosKey.toString('base64'),
    ];
    // The last three mark Hadoop's cookie and a Kerberos token.
    for (const secret of [...secrets, 'hadoop.auth', '&s=', 'Negotiate'])
      assert.ok(!everything.includes(secret), secret);

    await daemon.stop('SIGKILL');
    assert.equal(await scene.size(), SMALL);
    assert.equal((await scene.restore()).status, 0);
    await scene.untilSize(FULL);
    assert.deepEqual([await scene.gpus(), existsSync(JOURNAL)], [2, false]);
  });

  test('it logs in again when its ticket has run out', async () => {
    const { kdc } = scene.yarn.security;
    const daemon = await scene.startAndShrink(keytabFor('cotenant/brief', '4s'));
    const [logins, expiredAtMs] = [kdc.logins('cotenant/brief'), Date.now() + 5000];
    await until('the ticket to run out', () => Date.now() > expiredAtMs);
    assert.equal(await daemon.stop(), 0);
    await scene.untilSize(FULL);
    assert.ok(kdc.logins('cotenant/brief') > logins);
  });

  test('it shows its client certificate to a proxy that asks for one', async (t) => {
    const { authority } = scene.yarn.security;
    const pem = (files) => ({ cert: readFileSync(files.cert), key: readFileSync(files.key) });
    const ca = readFileSync(authority.ca);
    const proxy = createServer({ ...pem(authority.issue(ACTIVE)), ca, requestCert: true }, (client) => {
      const upstream = connect({ host: ACTIVE, port: 8090, ca }).on('error', () => client.destroy());
      client
        .on('error', () => upstream.destroy())
        .pipe(upstream)
        .pipe(client);
    });
    await once(proxy.listen(0, ACTIVE), 'listening');
    t.after(() => proxy.close());
    const url = `https://${ACTIVE}:${proxy.address().port}`;
    const without = await scene.check({ 'yarn.resourceManagers': [url] });
    assert.match(without['resource-manager'], /^fail .*→ .*yarn\.tls\.cert/);
    const { cert, key } = authority.issue('client');
    const found = await scene.check({ 'yarn.resourceManagers': [url], 'yarn.tls.cert': cert, 'yarn.tls.key': key });
    assert.match(found['resource-manager'], new RegExp(`^ok ${url} has`));
  });

  for (const [fault, settings, name, expected] of [
    ['no keytab', () => ({ 'yarn.kerberos': null }), 'node-manager', /asks for Kerberos.*→ set yarn.kerberos.keytab/],
    ['a missing keytab', () => ({ 'yarn.kerberos.keytab': '/none' }), 'resource-manager', /ENOENT.*→ .*klist -k/],
    [
      'another’s principal',
      () => ({ 'yarn.kerberos.principal': 'nm/_HOST' }),
      'node-manager',
      /as nm\/worker.cluster.test .*no such key/,
    ],
    ['an unknown authority', () => ({ 'yarn.tls.ca': null }), 'resource-manager', /certificate.*→ set yarn.tls.ca/],
    [
      'a keystore for a CA',
      () => ({ 'yarn.tls.ca': scene.yarn.security.properties['ssl.server.keystore.location'] }),
      'node-manager',
      /holds no certificate in PEM/,
    ],
    [
      'an address that the certificate lacks',
      () => ({ 'yarn.resourceManagers': ['https://127.0.0.12:8090'] }),
      'resource-manager',
      /→ use in yarn.resourceManagers a host name/,
    ],
    ['plain HTTP', () => ({ 'yarn.nodeManager': 'http://127.0.0.1:8044' }), 'node-manager', /→ check .*(https|scheme)/],
    [
      'only the standby',
      () => ({ 'yarn.resourceManagers': scene.yarn.rmUrls.slice(0, 1) }),
      'resource-manager',
      /STANDBY → list every RM/,
    ],
    [
      'only the standby’s RPC',
      () => ({ 'yarn.adminAddresses': ['rm1.cluster.test:8033'] }),
      'resize',
      /StandbyException.*→ set yarn.adminAddresses/,
    ],
    [
      'a user who is no administrator',
      () => keytabFor('visitor'),
      'resize',
      /visitor doesn't have permission.*→ .*yarn.admin.acl/,
    ],
    [
      'the wrong principal for the RM',
      () => ({ 'yarn.kerberos.resourceManagerPrincipal': 'HTTP/_HOST' }),
      'resize',
      /refused.*→ set yarn.kerberos.resourceManagerPrincipal/,
    ],
  ]) {
    test(`check explains ${fault}`, async () => {
      const found = await scene.check(settings());
      assert.match(found[name], /^fail /);
      assert.match(found[name], expected);
      assert.equal(found.status, 1);
    });
  }

  test('after a failover it goes on with the other RM, and gives the size back there', async () => {
    const daemon = await scene.startAndShrink({ 'yarn.kerberos.resourceManagerPrincipal': 'rm/_HOST@CLUSTER.TEST' });
    await scene.yarn.activate(0);
    await scene.untilSynced(daemon);
    assert.equal(await daemon.stop(), 0);
    await scene.untilSize(FULL);
    assert.equal(await scene.gpus(), 2);
  });

  test('a node without GPUs is resized over REST, even by a principal that the RPC would refuse', async () => {
    await scene.yarn.resize({ memoryMb: 8191 });
    assert.equal(await scene.gpus(), 0);
    const settings = { ...keytabFor('guest'), 'yarn.kerberos.principal': null };
    assert.equal((await scene.check(settings)).resize, 'ok over REST');
    await scene.startAndShrink(settings);
  });
});

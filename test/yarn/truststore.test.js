// Truststores that Java's own keytool has made, against a server with a private authority.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { identifyNode } from '../../dist/yarn/client/node-manager.js';
import { HadoopRest } from '../../dist/yarn/client/rest.js';
import { Authority } from '../rigs/servers/certificates.js';

const PASSWORD = 'change it';
const dir = mkdtempSync(join(tmpdir(), 'truststore-'));
const authority = new Authority(dir);
const own = authority.issue('server', ['127.0.0.2']);
const server = createServer({ cert: readFileSync(own.cert), key: readFileSync(own.key) }, (_, reply) =>
  reply.end(JSON.stringify({ nodeInfo: { id: 'worker:8041' } })),
);
await once(server.listen(0, '127.0.0.2'), 'listening');
after(() => server.close());

function write(name, text) {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

async function ask(tls) {
  return (await identifyNode(new HadoopRest(`https://127.0.0.2:${server.address().port}`, { user: 'yarn', tls })))
    .nodeId;
}

const passwordFile = write('password', `${PASSWORD}\r\n`);
const [jks, pkcs12] = ['jks', 'pkcs12'].map((type) => authority.truststore(join(dir, type), type, PASSWORD));

test('without one, the server is not trusted', () => assert.rejects(ask({}), { code: /UNABLE_TO/ }));

for (const [what, truststore, truststorePasswordFile] of [
  ['JKS', () => jks, passwordFile],
  ['JKS without its password', () => jks, undefined],
  ['PKCS12', () => pkcs12, passwordFile],
  [
    'PKCS12 as Java 8 writes it',
    () => authority.truststore(join(dir, 'old'), 'pkcs12', PASSWORD, { flags: ['-J-Dkeystore.pkcs12.legacy'] }),
    passwordFile,
  ],
  [
    'one that holds only the server’s own certificate',
    () => authority.truststore(join(dir, 'leaf'), 'jks', PASSWORD, own),
  ],
]) {
  test(`${what} is read`, async () => {
    assert.equal(await ask({ truststore: truststore(), truststorePasswordFile }), 'worker:8041');
  });
}

test('one that is absent does no harm where it is not needed', async () => {
  assert.equal(await ask({ ca: authority.ca, truststore: '/none' }), 'worker:8041');
});

test('another authority’s does not do', async () => {
  const truststore = new Authority(join(dir, 'other')).truststore(join(dir, 'others'), 'jks', PASSWORD);
  await assert.rejects(ask({ truststore }), { code: /UNABLE_TO/ });
});

for (const [what, truststore, truststorePasswordFile, message] of [
  ['a wrong password', pkcs12, write('wrong', 'not this'), /Invalid password/],
  ['PEM', authority.ca, undefined, /Invalid keystore format/],
  ['a missing file', '/none', undefined, /ENOENT/],
]) {
  test(`${what} is named as the cause`, () =>
    assert.rejects(ask({ truststore, truststorePasswordFile }), { code: 'TRUSTSTORE', message }));
}

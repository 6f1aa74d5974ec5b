// The keys of a kubeconfig, and its exec login. test/kube/full has the login against a real server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { stringify } from 'yaml';
import { operatorsKubeconfig } from '../../../dist/config/settings.js';
import { readStat } from '../../../dist/kernel/processes.js';
import { KubeApi } from '../../../dist/kube/client/api.js';
import { readCredentials } from '../../../dist/kube/client/credentials.js';
import { runPlugin } from '../../../dist/kube/client/plugin.js';
import { until } from '../../rigs/wait.js';
import { scratch } from '../scratch.js';

const SERVER = 'https://127.0.0.1:1';
const V1 = 'client.authentication.k8s.io/v1';
const PEM = '-----BEGIN CERTIFICATE-----\n';
const base64 = (text) => Buffer.from(text).toString('base64');
const dataOf = (user, cluster) => ({
  'current-context': 'c',
  contexts: [{ name: 'c', context: { cluster: 'k', user: 'u' } }],
  clusters: [{ name: 'k', cluster: { server: SERVER, ...cluster } }],
  users: [{ name: 'u', user }],
});
const fileOf = (t, text) => join(scratch(t, { config: text }), 'config');
const read = (t, user, cluster) => readCredentials(fileOf(t, stringify(dataOf(user, cluster))));

test('a kubeconfig is read as kubectl reads it: its first document, the last of a key, and yes for true', async (t) => {
  const text = stringify(dataOf({ token: 'new' }, { 'insecure-skip-tls-verify': 'yes' }));
  const { token, tls } = await readCredentials(fileOf(t, `users: []\n${text}---\nusers: 5\n`));
  assert.deepEqual([token, tls.rejectUnauthorized], ['new', false]);
});

test('what is not supported, or makes no sense, is refused by name and without the secret', async (t) => {
  const exec = { apiVersion: V1, command: 'true' };
  for (const [user, cluster, reason] of [
    [{ token: 's3cret' }, { 'proxy-url': 'http://me:s3cret@127.0.0.1:2' }, /proxy-url, which is not supported/],
    [{ 'auth-provider': { name: 'oidc', config: { 'id-token': 's3cret' } } }, {}, /auth-provider, which is not/],
    [{ token: 's3cret', username: 'me' }, {}, /both token and username/],
    [{ password: 's3cret' }, {}, /password without username/],
    [{ 'as-groups': ['ops'] }, {}, /as-groups .* without as/],
    [{ 'client-certificate-data': base64(PEM) }, {}, /client-certificate without client-key/],
    [{}, { 'certificate-authority-data': 'DATA+OMITTED' }, /certificate-authority-data that is not PEM.*--raw/],
    [{}, { server: '127.0.0.1:1' }, /bad server; expected a URL/],
    [{ exec: { ...exec, apiVersion: `${V1}alpha1` } }, {}, /exec.apiVersion that is not supported/],
    [{ exec: { ...exec, interactiveMode: 'Always' } }, {}, /exec.interactiveMode Always/],
    [{ exec: { apiVersion: V1 } }, {}, /no exec.command/],
  ]) {
    await assert.rejects(read(t, user, cluster), ({ message }) => reason.test(message) && !/s3cret/.test(message));
  }
});

test('only the entries of the current context need make sense, and their names must be unique', async (t) => {
  const data = dataOf({ token: 'mine' });
  data.clusters.push({ name: 'other', cluster: { server: '', 'proxy-url': 'socks5://127.0.0.1:2' } });
  data.users.push({ name: 'other', user: { 'auth-provider': { name: 'gcp' } } });
  assert.equal((await readCredentials(fileOf(t, stringify(data)))).token, 'mine');
  data.users.push({ name: 'u', user: { token: 'theirs' } });
  await assert.rejects(readCredentials(fileOf(t, stringify(data))), /two users with the same name/);
});

test('the files of KUBECONFIG are merged: the first to have a name wins, and a path counts from its own file', async (t) => {
  const { users, ...rest } = dataOf({ tokenFile: 'token' });
  const later = { ...dataOf({}, { server: 'https://127.0.0.1:2' }), 'current-context': 'absent', users };
  const dir = scratch(t, { 'a/config': stringify(rest), 'b/config': stringify(later), 'b/token': 'from-b', empty: '' });
  const KUBECONFIG = ['absent', 'empty', 'a/config', 'b/config', 'a/config'].map((name) => join(dir, name)).join(':');
  const { server, token } = await readCredentials(operatorsKubeconfig({}, { KUBECONFIG }));
  assert.deepEqual([server, token], [SERVER, 'from-b']);
});

test('the user to act as is sent, and a password is, but never in the clear', async (t) => {
  const server = createServer((request, response) => response.end(JSON.stringify(request.headersDistinct)));
  t.after(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const user = { username: 'me', password: 'pa:ss', as: 'narrow', 'as-groups': ['a', 'b'] };
  assert.equal((await read(t, user)).basic, base64('me:pa:ss'));
  const file = fileOf(t, stringify(dataOf(user, { server: `http://127.0.0.1:${server.address().port}` })));
  const seen = await new KubeApi(file).get('/');
  assert.deepEqual(
    [seen['impersonate-user'], seen['impersonate-group'], seen['impersonate-uid'], seen.authorization],
    [['narrow'], ['a', 'b'], undefined, undefined],
  );
});

/** A kubeconfig beside a plugin, which is a shell script that counts its runs. */
function withPlugin(t, script, { exec, user, cluster } = {}) {
  const dir = scratch(t, { runs: '' });
  writeFileSync(join(dir, 'plugin'), `#!/bin/sh\ncd ${dir}; echo >>runs\n${script}\n`, { mode: 0o755 });
  const data = dataOf(
    { exec: { apiVersion: V1, command: './plugin', args: null, env: null, ...exec }, ...user },
    cluster,
  );
  writeFileSync(join(dir, 'config'), stringify(data));
  const text = (name) => readFileSync(join(dir, name), 'utf8');
  return {
    dir,
    text,
    logIn: (signal) => readCredentials(join(dir, 'config'), signal),
    runs: () => text('runs').length,
  };
}
const prints = (status, apiVersion = V1) => `echo '${JSON.stringify({ kind: 'ExecCredential', apiVersion, status })}'`;

test('a plugin gets its arguments, its variables and, if it asks, the cluster', async (t) => {
  const script = `printf '%s|' "$@" "$PROFILE" "$PATH" >seen; printf %s "$KUBERNETES_EXEC_INFO" >info; ${prints({ token: 't' })}`;
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
  const cluster = { 'certificate-authority-data': base64(PEM), 'tls-server-name': 'api' };
  const exec = { args: ['a b', '$HOME'], env: [{ name: 'PROFILE', value: 'prod' }] };
  for (const provideClusterInfo of [false, true]) {
    const plugin = withPlugin(t, script, {
      exec: { ...exec, provideClusterInfo },
      cluster: { ...cluster, extensions },
    });
    assert.equal((await plugin.logIn()).token, 't');
    assert.equal(plugin.text('seen'), `a b|$HOME|prod|${process.env.PATH}|`);
    const told = provideClusterInfo && { cluster: { server: SERVER, ...cluster, config: { audience: 'a' } } };
    const spec = { interactive: false, ...told };
    assert.deepEqual(JSON.parse(plugin.text('info')), { kind: 'ExecCredential', apiVersion: V1, spec });
  }
});

test('a login serves every caller until it expires or is refused', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: Date.parse('2030-01-01T00:00:00Z') });
  const plugin = withPlugin(t, prints({ token: 't', expirationTimestamp: '2030-01-01T01:15:00+01:00' }));
  const [first] = await Promise.all([plugin.logIn(), plugin.logIn(), plugin.logIn()]);
  const runsAfter = async (change) => {
    change();
    await plugin.logIn();
    return plugin.runs();
  };
  assert.equal(await runsAfter(() => t.mock.timers.tick(14 * 60_000)), 1);
  assert.equal(await runsAfter(first.forget), 2);
  // A late refusal of the old login leaves the new one.
  assert.equal(await runsAfter(first.forget), 2);
  assert.equal(await runsAfter(() => t.mock.timers.tick(60_000)), 3);
});

test('a plugin is not run beside a token, or for a server without TLS', async (t) => {
  for (const more of [{ user: { token: 'own' } }, { cluster: { server: 'http://127.0.0.1:1' } }]) {
    const plugin = withPlugin(t, prints({ token: 't' }), more);
    assert.deepEqual([(await plugin.logIn()).token, plugin.runs()], [more.user?.token, 0]);
  }
});

test('a plugin that fails is named with the cause, without its output, and is not run again at once', async (t) => {
  for (const [script, reason] of [
    ['echo s3cret; printf "no\\n\\033profile\\n" >&2; exit 3', /ended with status 3: no profile$/],
    ['kill -SEGV $$', /ended with SIGSEGV$/],
    ['echo s3cret', /printed no ExecCredential/],
    ['yes s3cret', /its output is over 1 MiB/],
    [prints(undefined), /missing or bad status$/],
    [prints({}), /neither a token nor a certificate/],
    [prints({ clientKeyData: 's3cret' }), /only one of a certificate and its key/],
    [prints({ token: 's3cret', expirationTimestamp: 'soon' }), /bad status.expirationTimestamp/],
    [prints({ token: 's3cret' }, `${V1}beta1`), /another apiVersion/],
  ]) {
    const plugin = withPlugin(t, script);
    const isClear = ({ code, message }) =>
      code === 'CREDENTIALS' && message.includes(plugin.dir) && reason.test(message) && !/s3cret/.test(message);
    for (let call = 0; call < 2; call++) await assert.rejects(plugin.logIn(), isClear);
    assert.equal(plugin.runs(), 1);
  }
  const exec = { command: 'cotenant-absent-plugin', installHint: 'Install it\nfrom the vendor' };
  await assert.rejects(withPlugin(t, '', { exec }).logIn(), /absent-plugin is not found: Install it from the vendor$/);
  await assert.rejects(withPlugin(t, '', { exec: { command: './runs' } }).logIn(), /runs cannot be run: EACCES$/);
});

test('a caller need not wait for a slow plugin, whose login serves the next', async (t) => {
  const plugin = withPlugin(t, `until [ -e go ]; do sleep 0.02; done; ${prints({ token: 'late' })}`);
  await assert.rejects(plugin.logIn(AbortSignal.timeout(20)), /has not answered yet/);
  writeFileSync(join(plugin.dir, 'go'), '');
  assert.deepEqual([(await plugin.logIn()).token, plugin.runs()], ['late', 1]);
});

test('a plugin that hangs is killed, with its children', async (t) => {
  const { dir, text } = withPlugin(t, 'sleep 600 & echo $! >next; mv next pid; wait');
  const timer = t.mock.method(globalThis, 'setTimeout');
  const running = runPlugin({ command: join(dir, 'plugin'), args: [], env: {}, installHint: '' });
  const [atDeadline] = timer.mock.calls[0].arguments;
  await until('the child', () => existsSync(join(dir, 'pid')));
  atDeadline();
  await assert.rejects(running, /was killed after 60 s/);
  await until('the child to end', () => (readStat(Number(text('pid')))?.state ?? 'Z') === 'Z');
});

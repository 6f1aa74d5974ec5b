// A kubeconfig's exec login and its impersonation, against a real API server.
import assert from 'node:assert/strict';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { KubeApi } from '../../../dist/kube/client/api.js';
import { cotenant, setArgs } from '../../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../../rigs/daemon.js';
import { DAEMON_USER } from '../../rigs/kubernetes/kube.js';
import { KubeScene, NODE_NAME } from '../../rigs/kubernetes/kube-scene.js';
import { until } from '../../rigs/wait.js';

const scene = KubeScene.forTests();
const { kube } = scene;
const apiVersion = 'client.authentication.k8s.io/v1beta1';
const REVIEWS = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const whoIs = async (api) => (await api.write('create', REVIEWS, {})).status.userInfo;

/** Its plugin prints what `gives` was last called with. */
function withPlugin(name) {
  chmodSync(kube.write(name, '#!/bin/sh\necho >>"$0.runs"; exec cat "$ANSWER"\n'), 0o755);
  const env = [{ name: 'ANSWER', value: join(kube.dir, `${name}.json`) }];
  return {
    kubeconfig: kube.kubeconfig(name, { exec: { apiVersion, command: `./${name}`, env, provideClusterInfo: true } }),
    gives: (status) => kube.write(`${name}.json`, { kind: 'ExecCredential', apiVersion, status }),
    runs: () => readFileSync(join(kube.dir, `${name}.runs`), 'utf8').length,
  };
}

test('a plugin’s token or certificate is accepted, and is replaced when it is refused or has expired', async () => {
  const { kubeconfig, gives, runs } = withPlugin('client');
  const api = new KubeApi(kubeconfig);
  gives({ token: 'revoked' });
  await assert.rejects(whoIs(api), { code: 'HTTP_401' });
  await assert.rejects(api.watch('/api/v1/pods', {}), { code: 'HTTP_401' });
  gives({ token: scene.token, expirationTimestamp: new Date().toISOString() });
  assert.deepEqual([(await whoIs(api)).username, runs()], [DAEMON_USER, 3]);

  const { cert, key } = kube.authority.issue('by-certificate');
  gives({ clientCertificateData: readFileSync(cert, 'utf8'), clientKeyData: readFileSync(key, 'utf8') });
  for (let call = 0; call < 2; call++) assert.deepEqual([(await whoIs(api)).username, runs()], ['by-certificate', 4]);
});

test('check names a failing plugin, and the daemon runs, and reports once the plugin works', async () => {
  const { kubeconfig, gives } = withPlugin('daemon-login');
  const settings = { kubernetes: { kubeconfig, nodeName: NODE_NAME } };
  const check = async () => (await cotenant(['check', ...setArgs({ stateDir: STATE_DIR, ...settings })])).stdout;
  assert.match(await check(), /^fail +kubernetes .*daemon-login ended with status 1: cat: /m);
  const daemon = await startDaemon(settings);
  await until('the warning', () => daemon.said(/login plugin/).length > 0);
  gives({ token: scene.token });
  await until('its report', () => kube.get(`/apis/cotenant.dev/v1alpha1/colocationnodes/${NODE_NAME}`));
  assert.match(await check(), /^ok +kubernetes /m);
  assert.equal(await daemon.stop(), 0);
});

test('it acts as the user, the groups and the extras that the kubeconfig names', async () => {
  const extra = { 'example.com/reason': ['a', 'b'] };
  const user = {
    token: kube.adminToken,
    as: 'zoë',
    'as-uid': '7',
    'as-groups': ['ops', 'dev'],
    'as-user-extra': extra,
  };
  const api = new KubeApi(kube.kubeconfig('narrow', user));
  const groups = ['ops', 'dev', 'system:authenticated'];
  assert.deepEqual(await whoIs(api), { username: 'zoë', uid: '7', groups, extra });
  await assert.rejects(api.get('/api/v1/pods'), { code: 'HTTP_403' });
});

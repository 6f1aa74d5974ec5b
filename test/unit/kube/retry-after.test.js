import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { KubeApi } from '../../../dist/kube/client/api.js';
import { listWhenReady } from '../../../dist/kube/client/informer.js';
import { askedWaitMs } from '../../../dist/kube/client/refusals.js';
import { missingRights } from '../../../dist/kube/client/rights.js';
import { deleteDaemonSet } from '../../../dist/kube/daemon-set.js';
import { clearMarks } from '../../../dist/kube/report/node-metadata.js';
import { findScaleTarget } from '../../../dist/kube/scaling/workloads.js';
import { PRESSURE_LABEL } from '../../../dist/kube/watch/node.js';
import { scratch } from '../scratch.js';

async function kubeconfigFor(t, handler) {
  const server = createServer(handler);
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clusters = [{ name: 'k', cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
  const config = JSON.stringify({ clusters, contexts: [{ name: 'c', context: { cluster: 'k' } }] });
  return join(scratch(t, { config }), 'config');
}

const apiFor = async (t, handler) => new KubeApi(await kubeconfigFor(t, handler));

/** A server that refuses the first request of each method and path. `served` has those that it then answered. */
async function busyServer(t, replyTo) {
  const [refused, served] = [new Set(), []];
  const kubeconfig = await kubeconfigFor(t, ({ method, url }, response) => {
    const request = `${method} ${url.split('?')[0]}`;
    if (!refused.has(request)) {
      refused.add(request);
      return response.writeHead(429).end();
    }
    const reply = replyTo(request, served);
    served.push(request);
    response.writeHead(reply ? 200 : 404).end(JSON.stringify(reply));
  });
  return { kubeconfig, api: new KubeApi(kubeconfig), served };
}

const listOf = (...items) => ({ metadata: { resourceVersion: '7' }, items });

test('Retry-After is seconds or a date, is ignored if it is neither, and holds for five minutes at most', () => {
  const nowMs = Date.parse('2030-01-01T00:00:00Z');
  const dates = ['Tue, 01 Jan 2030 00:00:09 GMT', 'Mon, 31 Dec 2029 00:00:00 GMT'];
  assert.deepEqual(
    ['4', ...dates, 'soon', '-1', '', undefined, '86400'].map((header) => askedWaitMs(header, undefined, nowMs)),
    [4000, 9000, 0, 0, 0, 0, 0, 300_000],
  );
});

test('no kind of request is sent again until its Retry-After has passed, and other paths go on', async (t) => {
  let [nowS, requests] = [1e6, 0];
  t.mock.method(process, 'hrtime', () => [nowS, 0]);
  const api = await apiFor(t, (_, response) => {
    requests++;
    response.writeHead(429, { 'retry-after': '8' }).end('Too many requests, please try again later.\n');
  });
  const calls = [
    () => api.get('/get'),
    () => api.list('/list', {}, 1000),
    () => api.watch('/watch', {}),
    () => api.write('merge', '/write', {}),
    () => api.delete('/delete', {}),
  ];
  const sent = [];
  for (const afterS of [0, 7, 1]) {
    nowS += afterS;
    for (const call of calls) await assert.rejects(call(), { code: 'HTTP_429' });
    sent.push(requests);
  }
  assert.deepEqual(sent, [5, 5, 10]);
});

test('a command’s list waits for a cache that is filling, but not for long, nor for another refusal', async (t) => {
  const replies = { '/filling': [[429, '1'], [200]], '/busy': [[429, '60'], [200]], '/denied': [[403], [200]] };
  const api = await apiFor(t, ({ url }, response) => {
    const [status, wait = ''] = replies[url.split('?')[0]].shift();
    response.writeHead(status, { 'retry-after': wait }).end('{"metadata":{"resourceVersion":"7"},"items":[]}');
  });
  const list = (path) => listWhenReady(api, { path, query: {}, keep: (object) => object });
  assert.equal((await list('/filling')).version, '7');
  await assert.rejects(list('/busy'), { code: 'HTTP_429' });
  await assert.rejects(list('/denied'), { code: 'HTTP_403' });
});

test('a restore waits for a busy server, to read the node and to take its marks off', async (t) => {
  const metadata = { name: 'n', uid: 'u', resourceVersion: '7', labels: { [PRESSURE_LABEL]: 'true' } };
  const { kubeconfig, served } = await busyServer(t, () => listOf({ metadata, spec: {}, status: {} }));
  assert.equal(await clearMarks({ nodeName: 'n', kubeconfig }), true);
  assert.deepEqual(served, ['GET /api/v1/nodes', 'PATCH /api/v1/nodes/n']);
});

test('retire waits for a busy server, to read the DaemonSet and to delete it', async (t) => {
  const path = '/apis/apps/v1/namespaces/a/daemonsets/b';
  const stored = { metadata: { uid: 'u' }, spec: { template: { spec: {} } } };
  const { api, served } = await busyServer(t, (_, before) => (before.includes(`DELETE ${path}`) ? undefined : stored));
  assert.equal(await deleteDaemonSet(api, 'a/b'), true);
  assert.deepEqual(served, [`GET ${path}`, `DELETE ${path}`, `GET ${path}`]);
});

test('tide waits for a busy server, to read a workload and to scale it or its HPA', async (t) => {
  const hpas = '/apis/autoscaling/v2/namespaces/a/horizontalpodautoscalers';
  const plain = '/apis/apps/v1/namespaces/a/deployments/plain';
  const hpa = {
    metadata: { name: 'web', resourceVersion: '7' },
    spec: { scaleTargetRef: { kind: 'Deployment', name: 'web' }, maxReplicas: 9 },
  };
  const deployment = { metadata: { name: 'plain' }, spec: { replicas: 1 } };
  const { api, served } = await busyServer(t, (request) => (request === `GET ${hpas}` ? listOf(hpa) : deployment));
  for (const name of ['web', 'plain'])
    await (await findScaleTarget(api, { namespace: 'a', kind: 'Deployment', name })).set(2);
  assert.deepEqual(served, [`GET ${hpas}`, `PATCH ${hpas}/web`, `GET ${hpas}`, `GET ${plain}`, `PATCH ${plain}`]);
});

test('check waits for a busy server, to ask for its rights', async (t) => {
  const { api } = await busyServer(t, (_, before) => ({ status: { allowed: before.length > 0 } }));
  assert.deepEqual(await missingRights(api, 'n'), ['watch pods']);
});

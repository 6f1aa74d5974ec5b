import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { KubeApi } from '../../../dist/kube/client/api.js';
import { listWhenReady } from '../../../dist/kube/client/informer.js';
import { askedWaitMs } from '../../../dist/kube/client/refusals.js';
import { scratch } from '../scratch.js';

async function apiFor(t, handler) {
  const server = createServer(handler);
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clusters = [{ name: 'k', cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
  const config = JSON.stringify({ clusters, contexts: [{ name: 'c', context: { cluster: 'k' } }] });
  return new KubeApi(join(scratch(t, { config }), 'config'));
}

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

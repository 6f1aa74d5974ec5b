import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { KubeApi } from '../../../dist/kube/client/api.js';
import { askedWaitMs } from '../../../dist/kube/client/refusals.js';
import { scratch } from '../scratch.js';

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
  const server = createServer((_, response) => {
    requests++;
    response.writeHead(429, { 'retry-after': '8' }).end('Too many requests, please try again later.\n');
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clusters = [{ name: 'k', cluster: { server: `http://127.0.0.1:${server.address().port}` } }];
  const config = JSON.stringify({ clusters, contexts: [{ name: 'c', context: { cluster: 'k' } }] });
  const api = new KubeApi(join(scratch(t, { config }), 'config'));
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

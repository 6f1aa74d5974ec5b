// The limits of a watch, from the side of what must still work. test/faults has the servers that go beyond them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { openStream } from '../../../dist/http/lines.js';
import { Informer } from '../../../dist/kube/client/informer.js';
import { ItemStore } from '../../../dist/kube/client/item-store.js';
import { Refusals } from '../../../dist/kube/client/refusals.js';
import { until } from '../../rigs/wait.js';

const MIB = 2 ** 20;
const objectOf = (uid) => ({ metadata: { uid: String(uid), resourceVersion: '1' } });

test('what is replaced or removed makes room again', () => {
  const kept = new ItemStore('/pods');
  for (const letter of 'abcdef') assert.ok(kept.put('one', letter.repeat(5 * MIB)));
  assert.throws(() => kept.put('two', 'x'.repeat(5 * MIB)), /over 8 MiB to keep/);
  assert.deepEqual([kept.put('one', undefined), kept.put('two', 'x'.repeat(5 * MIB))], [true, true]);
  while (kept.size < 5000) kept.put(`pod-${kept.size}`, {});
  assert.throws(() => kept.put('more', {}), /over 5000 objects/);
  assert.deepEqual([kept.put('two', {}), kept.put('two', {}), kept.put('absent', undefined)], [true, false, false]);
});

test('a watch that floods is dropped, and a new list catches up', async (t) => {
  let lists = 0;
  const api = {
    refusals: new Refusals(),
    list: async () => ({ metadata: { resourceVersion: '1' }, items: [objectOf(`list-${++lists}`)] }),
    watch: async () =>
      (async function* () {
        while (lists === 1) yield JSON.stringify({ type: 'MODIFIED', object: objectOf('busy') });
        // As when a thousand pods come at once.
        for (let at = 0; at < 5000; at++) yield JSON.stringify({ type: 'MODIFIED', object: objectOf(at % 1000) });
        await new Promise(() => {});
      })(),
  };
  const errors = new Set();
  const collection = { path: '/pods', query: {}, keep: ({ metadata }) => metadata.uid };
  const informer = new Informer(api, collection, () => errors.add(informer.error));
  const stopping = new AbortController();
  t.after(() => stopping.abort());
  void informer.run(stopping.signal);
  await until('the second watch', () => informer.items?.length === 1001);
  assert.deepEqual([informer.items[0], informer.error, lists], ['list-2', null, 2]);
  assert.deepEqual([...errors], [null, '/pods: it changes faster than it can be followed']);
});

test('whole lines keep a watch open, and bytes alone do not', { timeout: 60_000 }, async (t) => {
  const server = createServer((_, response) => {
    let sent = 0;
    const timer = setInterval(() => response.write(sent++ < 30 ? 'line\n' : 'x'), 100);
    response.once('close', () => clearInterval(timer));
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { lines } = await openStream(new URL(`http://127.0.0.1:${server.address().port}`), {}, 2000);
  const read = [];
  const readAll = async () => {
    for await (const line of lines) read.push(line);
  };
  await assert.rejects(readAll(), { code: 'ETIMEDOUT', message: /no whole line/ });
  assert.equal(read.length, 30);
});

test('a watch on which nothing happens ends without an error', async (t) => {
  const server = createServer((_, response) => response.write('line\n'));
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { lines } = await openStream(new URL(`http://127.0.0.1:${server.address().port}`), {}, 500);
  const read = [];
  for await (const line of lines) read.push(line);
  assert.deepEqual(read, ['line']);
});

// What a watch asks for after each kind of failure, and when, on a simulated clock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Informer } from '../../../dist/kube/client/informer.js';
import { Refusals } from '../../../dist/kube/client/refusals.js';
import { advance, nowMs, takeOverTime } from '../../bench/fleet/clock.js';
import { randomFrom } from '../../rigs/models/simulation.js';

takeOverTime();
Math.random = randomFrom(1);

const PATH = '/pods';
const AHEAD = { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } };
const cachedFrom = (resourceVersion) => ({ resourceVersion, resourceVersionMatch: 'NotOlderThan' });

async function wait(seconds) {
  for (const endMs = nowMs() + seconds * 1e3; nowMs() < endMs; ) await advance();
}

/** The first watch reaches version 7, and ends in `error`. The lists after that meet the `refusals`. Returns all lists. */
function follow({ error = { code: 410 }, refusals = [], nodes = 1, canWait } = {}) {
  const [lists, startMs] = [[], nowMs()];
  const api = {
    refusals: new Refusals(),
    async list(_, query) {
      const refusal = refusals[lists.push({ query, atMs: nowMs() - startMs }) - 2];
      if (refusal) throw this.refusals.note(PATH, ...refusal);
      return { metadata: { resourceVersion: '5' } };
    },
    async *watch() {
      if (lists.length > 1) await new Promise(() => {});
      yield JSON.stringify({ type: 'BOOKMARK', object: { metadata: { resourceVersion: '7' } } });
      yield JSON.stringify({ type: 'ERROR', object: error });
    },
  };
  const informer = new Informer(
    api,
    { path: PATH, query: {} },
    () => {},
    () => nodes,
  );
  void informer.run({ aborted: false }, canWait);
  return lists;
}

function busiestSecond(lists) {
  const counts = [];
  for (const { atMs } of lists) counts[Math.floor(atMs / 1e3)] = (counts[Math.floor(atMs / 1e3)] ?? 0) + 1;
  return Math.max(...counts.filter(Boolean));
}

for (const [name, refusals, last] of [
  ['stays in the cache', [], cachedFrom('7')],
  ['stays in the cache of a server that is overloaded', [[429], [500], [504]], cachedFrom('7')],
  ['goes to etcd, in pages, if the cache is behind', [[504, AHEAD]], { limit: '20' }],
  ['goes to etcd, in pages, if its version has expired', [[410]], { limit: '20' }],
  ['goes to etcd, in pages, if its version cannot be read', [[400]], { limit: '20' }],
]) {
  test(`a relist ${name}`, async () => {
    const lists = follow({ refusals });
    await wait(30);
    const queries = lists.map(({ query }) => query);
    assert.deepEqual(queries, [cachedFrom('0'), ...refusals.map(() => cachedFrom('7')), last]);
  });
}

test('a list waits for as long as a header, or an error within a watch, has asked', async () => {
  const lists = follow({ error: { code: 504, details: { retryAfterSeconds: 20 } }, refusals: [[429, {}, '30']] });
  await wait(110);
  const [first, second, third] = lists.map(({ atMs }) => atMs);
  assert.ok(second - first >= 20_000 && third - second >= 30_000, String([first, second, third]));
});

test('5,000 nodes spread out their relists, and list at once at a start with nothing to go by', async () => {
  const fleet = Array.from({ length: 5000 }, () => follow({ nodes: 5000 }));
  await wait(26);
  assert.ok(fleet.every((lists) => lists.length === 2 && lists[0].atMs === 0));
  assert.ok(busiestSecond(fleet.map(([, relist]) => relist)) < 260);
});

test('5,000 nodes that remember their pods spread out their first lists too', async () => {
  const fleet = Array.from({ length: 5000 }, () => follow({ nodes: 5000, canWait: true }));
  await wait(26);
  assert.ok(busiestSecond(fleet.map(([first]) => first)) < 260);
});

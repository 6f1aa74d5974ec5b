// The reads of the RM's settings are eight calls at a time, and a whole fleet has the same reasons to make them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { advance, nowMs, takeOverTime } from '../../../bench/fleet/clock.js';
import { linkOf } from '../../../bench/fleet/link.js';
import { RESOURCE_MANAGERS, Servers } from '../../../bench/fleet/servers.js';
import { randomFrom } from '../../../rigs/models/simulation.js';

// The turn of 5,000 nodes at the default, for a tenth of the work.
const KEYS = { nodes: 500, callsPerSecond: 10 };
const TURN_S = 200;

takeOverTime();
Math.random = randomFrom(1);

async function wait(seconds) {
  for (const endMs = nowMs() + seconds * 1e3; nowMs() < endMs; ) await advance();
}

function start(t, ids) {
  const links = ids.map((id) => linkOf(id, KEYS));
  t.after(() => Promise.all(links.map(({ scheduler }) => scheduler.stop())));
  for (const { scheduler, request } of links) {
    request(1);
    scheduler.start();
  }
  return links;
}

test('a node of a large cluster reads one setting a second', async (t) => {
  const servers = new Servers(KEYS.nodes);
  const [link] = start(t, servers.ids.slice(0, 1));
  while (link.sync.status.capacity === null) await advance();
  // The first second has the search for the active RM and its count of nodes, and the last has the node's report.
  assert.deepEqual(servers.calls.reads.filter(Boolean), [2, 1, 1, 1, 1, 1, 1, 1, 2]);
});

test('what is urgent does not wait for those seconds', async (t) => {
  const servers = new Servers(KEYS.nodes);
  const [link] = start(t, servers.ids.slice(0, 1));
  while (servers.calls.reads.length === 0) await advance();
  assert.equal(link.sync.status.capacity, null);
  link.pacer.hurry();
  await new Promise(setImmediate);
  assert.equal(link.sync.status.capacity?.memoryMb, 131_072);
});

test('after a failover, a fleet that has run for long keeps to the budget, and every node reads the settings again', async (t) => {
  const servers = new Servers(KEYS.nodes);
  const links = start(t, servers.ids);
  await wait(15 * TURN_S);
  const fromS = Math.floor(nowMs() / 1e3);
  servers.active = RESOURCE_MANAGERS[1];
  servers.bounds['minimum-allocation-mb'] = 2048;
  await wait(12 * TURN_S);
  const reads = Array.from(servers.calls.reads.slice(fromS), (count) => count ?? 0);
  const rates = reads.map((_, at) => reads.slice(at, at + TURN_S).reduce((sum, count) => sum + count) / TURN_S);
  // A quarter of the budget is for routine reads, and a quarter for these. A failure adds two calls for each node.
  assert.ok(Math.max(...rates) <= 0.75 * KEYS.callsPerSecond, String(Math.max(...rates)));
  assert.ok(links.every(({ sync }) => sync.status.floor.size.memoryMb >= 2048));
});

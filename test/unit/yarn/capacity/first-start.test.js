// 5,000 of the daemon's own links to the RM start together, on a simulated clock, and none knows of the others.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { listCallsOf } from '../../../../dist/yarn/capacity/policy/call-pace.js';
import { advance, nowMs, takeOverTime } from '../../../bench/fleet/clock.js';
import { linkOf } from '../../../bench/fleet/link.js';
import { RESOURCE_MANAGERS, Servers } from '../../../bench/fleet/servers.js';
import { randomFrom } from '../../../rigs/models/simulation.js';

const NODES = 5000;
const CALLS_A_SECOND = 100;

takeOverTime();
Math.random = randomFrom(1);

async function wait(seconds) {
  for (const endMs = nowMs() + seconds * 1e3; nowMs() < endMs; ) await advance();
}

async function start(t, servers, keys) {
  const links = servers.ids.map((id) => linkOf(id, keys));
  t.after(() => Promise.all(links.map(({ scheduler }) => scheduler.stop())));
  for (const { scheduler, request } of links) {
    request(0.03);
    scheduler.start();
  }
  // A start first looks up whether the RM is on this machine.
  await new Promise(setImmediate);
  return links;
}

/** The mean rate in the busiest stretch of that length, with each list at its cost. */
function busiest({ calls: { reads, resizes, lists } }, seconds) {
  const callsIn = (at) => (reads[at] ?? 0) + (resizes[at] ?? 0) + (lists[at] ?? 0) * listCallsOf(NODES);
  const all = Array.from({ length: Math.ceil(nowMs() / 1e3) }, (_, at) => callsIn(at));
  return Math.max(...all.map((_, at) => all.slice(at, at + seconds).reduce((sum, calls) => sum + calls) / seconds));
}

for (const [name, downForS] of [
  ['at once', 0],
  ['only after ten minutes', 600],
]) {
  test(`the very first start keeps to the budget and reaches every node, with an RM that answers ${name}`, async (t) => {
    const servers = Object.assign(new Servers(NODES), { active: null });
    const links = await start(t, servers);
    await wait(downForS);
    servers.active = RESOURCE_MANAGERS[0];
    await wait(1710);
    const [lasting, peak] = [busiest(servers, 10), busiest(servers, 1)];
    t.diagnostic(`${lasting} calls a second in the busiest 10 s, and ${peak} in the busiest second`);
    assert.ok(lasting <= CALLS_A_SECOND && peak <= 2 * CALLS_A_SECOND, `${lasting}, ${peak}`);
    assert.equal(links.filter(({ sync: { status } }) => status.nodes === NODES && status.offer).length, NODES);
  });
}

test('a node on the RM’s own machine does not wait for its first word, nor does one with yarn.nodes', async (t) => {
  for (const keys of [{ resourceManagers: ['http://127.0.0.1'] }, { nodes: 3 }]) {
    const servers = Object.assign(new Servers(3), { active: (keys.resourceManagers ?? RESOURCE_MANAGERS)[0] });
    const links = await start(t, servers, keys);
    await wait(2);
    assert.deepEqual(
      links.map(({ sync }) => sync.status.capacity?.memoryMb),
      Array(3).fill(131_072),
    );
    await Promise.all(links.map(({ scheduler }) => scheduler.stop()));
  }
});

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadConfig } from '../../../../dist/config/load.js';
import { Scheduler } from '../../../../dist/daemon/scheduler.js';
import { NodeSync } from '../../../../dist/yarn/capacity/node-sync.js';
import { SyncPacer } from '../../../../dist/yarn/capacity/pacer.js';
import {
  followNodeCount,
  hasLowerCeiling,
  restMs,
  startDelayMs,
  turnMsOf,
} from '../../../../dist/yarn/capacity/policy/call-pace.js';
import { syncSettings } from '../../../../dist/yarn/capacity/settings.js';
import { readOptions } from '../../../bench/options.js';

const CALM = { offerShare: 1, admission: 'open', preempt: [], killed: [], pressure: null };

/** Rounds for a node among 5,000, at a time that the test moves. */
function largeCluster(t) {
  let nowS = 1e6;
  t.mock.method(process, 'hrtime', () => [nowS, 0]);
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const sync = { turnMs: turnMsOf(5000, 100), status: { state: 'synced', capacity: {} } };
  const reconcile = t.mock.fn(async () => 86_400_000);
  const scheduler = new Scheduler({});
  const { rounds } = scheduler.add((node) => {
    const rounds = new SyncPacer(sync, node.wake);
    return { rounds, start() {}, run: async () => rounds.restAfter(await reconcile()) };
  });
  scheduler.start();
  const wait = (seconds) => {
    nowS += seconds;
    t.mock.timers.tick(seconds * 1e3);
  };
  /** Whether the RM is called within that time. */
  const ask = async (cpuShare, memory = CALM, seconds = 20) => {
    const before = reconcile.mock.callCount();
    rounds.notice({ cpuShare, memory });
    wait(seconds);
    await new Promise(setImmediate);
    return reconcile.mock.callCount() > before;
  };
  wait(60);
  return { rounds, ask, sync };
}

test('a small cluster keeps its own pace, and a large one shares the budget', () => {
  assert.equal(restMs(2000, turnMsOf(10, 100), false, 0.5), 2000);
  assert.equal(restMs(2000, turnMsOf(5000, 100), false, 0.5), 200_000);
  assert.equal(restMs(1000, turnMsOf(5000, 100), true, 0.5), 400_000);
  assert.ok(startDelayMs(turnMsOf(10, 100), 1) <= 2800);
});

test('an RM that has just taken over, and counts few nodes, does not speed the fleet up', () => {
  assert.equal(followNodeCount(5000, 3), 4500);
  assert.equal(followNodeCount(5000, 6000), 6000);
  assert.equal(followNodeCount(1, 0), 1);
});

test('a node’s own fall goes out of turn, but not without end, and a rise waits', async (t) => {
  const { ask } = largeCluster(t);
  const calls = [await ask(0.8), await ask(0.9), await ask(0.6), await ask(0.4), await ask(0.2)];
  assert.deepEqual(calls, [true, false, true, true, false]);
});

test('a fall that follows a change for the whole fleet waits for its turn', async (t) => {
  const { rounds, ask } = largeCluster(t);
  rounds.follow('common');
  assert.equal(await ask(0.5), false);
  assert.equal(await ask(0.3), true);
});

test('a preemption never waits', async (t) => {
  const { rounds, ask } = largeCluster(t);
  rounds.follow('common');
  for (const id of ['a', 'b', 'c', 'd', 'e']) assert.equal(await ask(1, { ...CALM, preempt: [id] }, 0), true);
});

test('a shortage of memory goes out of turn when falls no longer may, and at once if the last call failed', async (t) => {
  const { rounds, ask, sync } = largeCluster(t);
  const short = { ...CALM, pressure: 'headroom' };
  rounds.follow('common');
  assert.deepEqual([await ask(1, short), await ask(1)], [true, false]);
  sync.isWorthRetrying = true;
  assert.equal(await ask(1, short, 0), true);
});

test('an RM that keeps failing is soon left to the turns, and at once where nothing may be evicted', async (t) => {
  const { config } = loadConfig('/dev/null', ['yarn.resourceManagers=[http://127.0.0.1:1]'], { env: {} });
  for (const [mode, quickRetries] of [
    ['enforce', 5],
    ['throttle', 0],
  ]) {
    const sync = new NodeSync(syncSettings(config), { contents: {} }, () => {});
    t.mock.method(sync.nodeManager, 'get', () => Promise.reject(new Error('refused')));
    let count = 0;
    for (let round = 0; round < 9; round++) {
      await sync.reconcile(() => ({ mode }), 'keep');
      count += sync.isWorthRetrying;
    }
    assert.equal(count, quickRetries);
  }
});

test('only a ceiling that is new or lower is a fall', () => {
  const batch = (amount) => [{ name: 'batch', resource: 'cpu', size: { amount } }];
  const changes = [batch(1), batch(3), []].map((now) => hasLowerCeiling(batch(2), now));
  assert.deepEqual([...changes, hasLowerCeiling([], batch(2))], [true, false, false, true]);
});

test('the benchmark refuses a name that it does not know, and lists those that it does', () => {
  assert.throws(() => readOptions(['fleat']), /no benchmark "fleat".*fleet/);
  assert.throws(() => readOptions(['--only', 'yarn']), /no contender "yarn".*koordlet/);
  assert.throws(() => readOptions(['--rounds', '0']), /whole number/);
});

test('the benchmark refuses a build or a trace that is not there', () => {
  assert.throws(() => readOptions(['--build', 'release']), /new name and a built checkout/);
  assert.throws(() => readOptions(['--build', 'release=/nowhere']), /no \/nowhere\/dist\/main.js/);
  assert.throws(() => readOptions(['arrivals']), /needs --arrivals/);
});

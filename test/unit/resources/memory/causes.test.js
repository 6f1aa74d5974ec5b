// Who is evicted, and how often, under the default headroom of 256 MiB.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { container, EVICTION, MIB, Node } from './model-node.js';

const nodeOf = (sizes, { settings, ...options } = {}) =>
  new Node(sizes, { settings: { headroom: null, ...settings }, ...options });
const FULL = [750, 750, 750, 750, 750];
const SEVEN = [100, 500, 500, 500, 500, 500, 500];
const grow = (perSecond, toMib) => (node) => {
  node.podMib = Math.min(toMib, node.podMib + perSecond / 50);
};
const leak = (id, perSecond) => (node) => {
  const one = node.containers.find((each) => each.id === String(id));
  if (one) one.unreclaimableBytes += (perSecond / 50) * MIB;
};
const alive = (each) => (node) => {
  assert.ok(!(node.availableBytes <= 0), 'the node has run out');
  each(node);
};

test('a pod that settles within the default headroom costs no eviction, and leaves the rest to a planned shrink', () => {
  const node = nodeOf(FULL, { canPreempt: true }).run(1000);
  node.run(60_000, () => assert.deepEqual(node.plan.preempt, []) ?? grow(1000, 200)(node));
  assert.deepEqual([node.evicted, node.plan.admission, node.plan.excessBytes / MIB], [[], 'closed', 110]);
});

test('a fall that goes on within the headroom goes to the RM, and is killed for only under the margin', () => {
  const node = nodeOf(FULL, { canPreempt: true }).run(6000, grow(20, 500));
  assert.deepEqual([node.plan.preempt, node.evicted], [['5'], []]);
  assert.deepEqual(node.run(4600, grow(20, 500)).evicted, []);
  assert.deepEqual(node.run(1000, grow(20, 500)).evicted, ['5 headroom']);
});

for (const perSecond of [0.5, 20, 2000]) {
  test(`the oldest container, leaking ${perSecond} MiB/s, goes alone`, () => {
    const node = nodeOf(SEVEN, { canPreempt: true }).run(1000);
    node.podMib = 600;
    node.run(1000).run(5000 + 300_000 / perSecond, (now) => {
      assert.deepEqual(now.plan.preempt, []);
      alive(leak(1, perSecond))(now);
    });
    assert.deepEqual(
      node.events
        .filter(({ type }) => type === 'container_evicted')
        .map(({ container, isCause }) => [container, isCause]),
      [['1', true]],
    );
  });
}

test('a leak behind one newer container goes to the RM with it, which fails no job', () => {
  const node = nodeOf(FULL, { canPreempt: true }).run(1000).run(2000, leak(4, 80));
  assert.deepEqual([node.plan.preempt, node.plan.causes, node.evicted], [['5', '4'], ['4'], []]);
});

test('without local kills, a leak that the RM cannot reach costs the newest container', () => {
  const settings = { eviction: { ...EVICTION, localKills: false } };
  assert.deepEqual(nodeOf(FULL, { canPreempt: true, settings }).run(1000).run(2000, leak(1, 80)).plan.preempt, ['5']);
});

test('a container that fills tmpfs is killed, although that frees nothing', () => {
  const node = nodeOf([1, 500, 500, 500, 500, 500, 500]).run(1000);
  node.run(
    5000,
    alive(() => {
      if (node.containers[0].id !== '1') return;
      node.tmpfsMib += 20;
      node.containers[0].tmpfsBytes = node.tmpfsMib * MIB;
    }),
  );
  assert.equal(node.evicted[0], '1 oom');
  assert.ok(node.evicted.length <= 2);
});

test('an old container that grew and has stopped is not blamed for what a pod takes later', () => {
  const node = nodeOf([100, 750, 750, 750, 750]).run(1000).run(7000, leak(1, 100)).run(60_000);
  assert.deepEqual(node.run(10_000, grow(50, 200)).evicted, ['5 headroom']);
});

test('where all containers grow alike, the newest goes', () => {
  const node = nodeOf([1200, 1200, 1200]).run(1000);
  node.run(9000, (now) => [1, 2, 3].map((id) => leak(id, 15)(now)));
  assert.deepEqual(node.evicted, ['3 headroom']);
});

test('a master that grows is spared once, and goes when it takes the room that was made', () => {
  const node = nodeOf(SEVEN);
  node.containers[0].isMaster = true;
  node.run(1000).run(60_000, alive(leak(1, 50)));
  assert.deepEqual(node.evicted, ['7 headroom', '1 headroom']);
});

/** The RM fills an open node up to five containers. The pod takes 700 MiB in each period, and gives it back. */
function sawtooth(periodMs, teeth, node = nodeOf(FULL).run(1000)) {
  const refill = () => {
    if (node.plan.admission === 'open' && node.containers.length < 5) node.containers.push(container(node.atMs, 600));
  };
  for (let tooth = 0; tooth < teeth; tooth++) {
    node.run(8000, alive(grow(100, 700)));
    node.podMib = 0;
    node.run(periodMs - 8000, refill);
  }
  return { node, refill };
}

for (const periodMs of [12_000, 60_000, 400_000]) {
  test(`a pod that comes back for its memory every ${periodMs / 1e3} s costs two containers, and YARN has the room once it stops`, () => {
    const { node, refill } = sawtooth(periodMs, 7);
    assert.equal(node.evicted.length, 2);
    assert.equal(node.run(3 * periodMs, refill).containers.length, 5);
  });
}

test('a pause of over ten minutes does not hide the shorter periods after it', () => {
  const { node } = sawtooth(720_000, 1);
  assert.equal(sawtooth(60_000, 7, node).node.evicted.length, 3);
});

test('streaming pods in turn cost one container in all, and the next trial waits ever longer', () => {
  const node = nodeOf([500, 500, 500, 500, 500, 500, 500]);
  const times = [];
  for (let turn = 0; node.atMs < 3_600_000; turn++) {
    const before = node.evicted.length;
    node.reads(9000, { shows: [], name: `/pod-${turn}` }).run(7000);
    if (node.evicted.length > before) times.push(node.atMs);
    node.pod = () => undefined;
    node.run(100);
    node.atMs += 50_000 - 100;
  }
  const minutes = times.slice(1).map((atMs, index) => Math.round((atMs - times[index]) / 600_000) * 10);
  assert.deepEqual(minutes, [10, 20]);
});

test('a stream that looks small, since an earlier pod had read it, costs no more than a trial', () => {
  const node = nodeOf(FULL).reads(9000, { name: '/first' }).run(7000);
  node.reads(9000, { name: '/second', firstReadMib: 3000 }).run(60_000);
  assert.equal(node.evicted.length, 1);
});

test('a trainer whose files prove its size is helped, although a stream has just spent the budget', () => {
  const node = nodeOf(FULL).reads(9000, { shows: [], name: '/stream' }).run(10_000);
  assert.deepEqual(node.reads(1500).run(20_000).evicted, ['5 thrashing', '4 thrashing']);
});

test('a threshold that appears is reached by a planned shrink, and one that is stated replaces it', () => {
  const found = [{ owner: 'koordlet', available: { fraction: 0.3 } }];
  const node = nodeOf(FULL).run(1000);
  node.settings.controlLimits = { ceilings: [], training: new Set(), tolerances: {}, thresholds: found };
  assert.deepEqual([node.run(10_000).evicted, Math.round(node.plan.excessBytes / MIB)], [[], 256 + 1229 - 346]);
  node.settings.thresholds = [{ owner: 'koordlet', available: { fraction: 0 } }];
  assert.equal(node.run(100).plan.excessBytes, 0);
});

test('a container that fills tmpfs is killed when it is the only one, and holds nothing', () => {
  const node = nodeOf([1]).run(1000);
  node.run(
    10_000,
    alive(() => {
      if (node.containers.length === 0) return;
      node.tmpfsMib += 10;
      node.containers[0].tmpfsBytes = node.tmpfsMib * MIB;
    }),
  );
  assert.equal(node.evicted.length, 1);
});

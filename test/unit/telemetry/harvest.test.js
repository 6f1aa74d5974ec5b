// The metrics by queue and by namespace: their labels, their bounds, and the wait for an application's queue.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Harvest } from '../../../dist/telemetry/harvest/harvest.js';

const MINUTE_MS = 60_000;
const SETTINGS = { queues: 20, namespaces: 20, hasResourceManager: true };

function start(settings, kept, atMinute = 0) {
  const harvest = new Harvest(atMinute * MINUTE_MS);
  harvest.resume(kept, atMinute * MINUTE_MS);
  harvest.configure({ ...SETTINGS, ...settings });
  const valuesIn = (minute, pattern) => {
    const pairs = [...harvest.render(minute * MINUTE_MS).matchAll(pattern)].map(([, name, value]) => [name, +value]);
    assert.equal(new Set(pairs.map(([name]) => name)).size, pairs.length, 'a series is there twice');
    return Object.fromEntries(pairs);
  };
  const mapOf = (object, make) => new Map(Object.entries(object).map(([key, value]) => [key, make(value)]));
  return {
    harvest,
    /** `used` and `queues` are by application, and `lost` is by pod. */
    read(minute, { used = {}, queues = {}, lost = {} }) {
      const applications = mapOf(used, (usedCoreSeconds) => Object.freeze({ usedCoreSeconds }));
      const pods = mapOf(lost, (lostCpuSeconds) => Object.freeze({ lostCpuSeconds }));
      const owners = new Map([...mapOf(used, () => ({})), ...mapOf(queues, (queue) => ({ queue }))]);
      harvest.add({ node: { seconds: 60 }, applications, owners, pods }, minute * MINUTE_MS);
    },
    used: (minute) => valuesIn(minute, /^cotenant_queue_cpu_seconds_total\{queue="(.*)",figure="used"\} (.*)$/gm),
    lost: (minute) => valuesIn(minute, /^cotenant_namespace_\w+\{harmed_namespace="(.*)",resource="cpu"\} (.*)$/gm),
  };
}

const rest = (other = 0, unknown = 0) => ({ '(other)': other, '(unknown)': unknown });

test('a new series is zero for over a minute, and then has all that it gained', () => {
  const { read, used } = start();
  assert.deepEqual(used(0), rest());
  read(5, { used: { a: 1, b: 2 }, queues: { a: 'etl', b: 'etl' } });
  read(6, { used: { a: 4 }, queues: { a: 'etl' } });
  assert.deepEqual(used(6.1), { etl: 0, ...rest() });
  assert.deepEqual(used(7), { etl: 7, ...rest() });
});

test('namespaces that lose next to nothing leave names for one that is harmed', () => {
  const { read, lost } = start({ namespaces: 4 });
  const slight = Object.fromEntries(['a', 'b', 'c', 'd'].map((name) => [`${name}/pod`, 0.001]));
  for (let minute = 0; minute < 30; minute++)
    read(minute, { lost: { ...slight, ...(minute >= 20 && { 'shop/web': 30 }) } });
  assert.equal(lost(30).shop, 300);
});

test('names beyond the most are summed, until an idle one makes room', () => {
  const { read, used, lost } = start({ queues: 2, namespaces: 1 });
  const queues = { a: 'one', b: 'two', c: 'three', d: 'four' };
  read(0, {
    used: { a: 1, b: 2, c: 4, d: 8 },
    queues,
    lost: { 'shop/a': 1, 'shop/b': 2, 'ml/a': 4, '/kubepods/p': 8 },
  });
  read(9, { used: { b: 2 }, queues });
  assert.deepEqual(used(9), { one: 1, two: 4, ...rest(12) });
  assert.deepEqual(lost(9), { shop: 3, ...rest(4, 8) });
  read(10, {});
  read(11, { used: { c: 4, d: 8 }, queues });
  assert.deepEqual(used(13), { two: 4, three: 4, ...rest(20) });
  assert.deepEqual(lost(13), rest(4, 8));
});

test('a reload can lower the most, down to no names at all', () => {
  const { harvest, read, used } = start();
  const reading = { used: { a: 1, b: 2 }, queues: { a: 'one', b: 'two' } };
  read(0, reading);
  harvest.configure({ ...SETTINGS, queues: 1 });
  assert.deepEqual(used(2), { one: 1, ...rest() });
  harvest.configure({ ...SETTINGS, queues: 0 });
  read(3, reading);
  assert.deepEqual(used(3), rest(3));
});

test('a name is one short line of UTF-8, and never one of the daemon’s own', () => {
  const { read, used } = start();
  const names = ['(other)', '(unknown)', 'a"\\\n', '\ud800', '\ud801', 'x'.repeat(200), 'x'.repeat(300), ''];
  read(0, { used: { ...names.map(() => 1) }, queues: { ...names } });
  const expected = { '?other)': 1, '?unknown)': 1, 'a\\"\\\\?': 1, '?': 2, ['x'.repeat(128)]: 2, ...rest(0, 1) };
  assert.deepEqual(used(2), expected);
});

test('figures wait for a queue that is named after the application has ended', () => {
  const { read, used } = start();
  read(0, { used: { a: 1 } });
  read(1, { used: { a: 2 } });
  read(29, {});
  assert.deepEqual(used(29), rest());
  read(29.5, { queues: { a: 'etl' } });
  read(31, {});
  assert.deepEqual(used(32), { etl: 3, ...rest() });
});

test('after half an hour they count as unknown, and so do later ones, until a name comes', () => {
  const { read, used } = start();
  read(0, { used: { ended: 1, long: 2 } });
  read(30, { used: { long: 4 } });
  assert.deepEqual(used(30), rest(0, 7));
  read(31, { used: { long: 8 } });
  assert.deepEqual(used(31), rest(0, 15));
  read(32, { used: { long: 16 }, queues: { long: 'etl', ended: 'etl' } });
  assert.deepEqual(used(34), { etl: 16, ...rest(0, 15) });
});

test('without a ResourceManager nothing waits', () => {
  const { read, used } = start({ hasResourceManager: false });
  read(2, { used: { a: 1 } });
  assert.deepEqual(used(2), rest(0, 1));
});

test('of very many that wait, the oldest are given up', () => {
  const { harvest, read, used } = start();
  read(2, { used: { old: 0.5 } });
  read(3, { used: Object.fromEntries(Array.from({ length: 10_000 }, (_, at) => [`application_${at}`, 1])) });
  assert.equal(harvest.keep().awaiting.length, 500);
  assert.deepEqual(used(3), rest(0, 9500.5));
});

test('a restart takes up the counters and what waits, and shows no zero that it had left behind', () => {
  const first = start();
  first.read(0, { used: { a: 1, b: 2 }, queues: { a: 'etl' }, lost: { 'shop/a': 4, '/kubepods/p': 8 } });
  const { read, used, lost } = start({}, JSON.parse(JSON.stringify(first.harvest.keep())), 2);
  assert.deepEqual(used(2), { etl: 1, ...rest() });
  assert.deepEqual(lost(2), { shop: 4, ...rest(0, 8) });
  read(2.1, { queues: { b: 'etl' } });
  assert.deepEqual(used(2.1), { etl: 3, ...rest() });
});

test('what another release kept in another shape is left alone', () => {
  assert.deepEqual(start({}, { queues: 3 }).used(2), rest());
});

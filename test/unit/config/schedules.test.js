import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scheduleCeilings } from '../../../dist/ceilings/policy/ceilings.js';
import { loadConfig } from '../../../dist/config/load.js';
import { windowsOf } from '../../../dist/config/schedules.js';
import { cotenant } from '../../rigs/cli.js';
import { scratch } from '../scratch.js';

const load = (schedules) => loadConfig('/dev/null', [`schedules=${JSON.stringify(schedules)}`]).config.schedules;
const BERLIN = { timeZone: 'Europe/Berlin', drain: '0s' };

function sharesAt(schedules, times, standing = {}) {
  return times.map((time) => {
    const nowMs = Date.parse(time);
    return scheduleCeilings(windowsOf(load(schedules), nowMs), standing, nowMs)[0]?.size.fraction ?? null;
  });
}

const DAY_AND_NIGHT = [
  { start: '0 8 * * *', cpu: '20%', ...BERLIN },
  { start: '0 23 * * *', cpu: '80%', ...BERLIN },
];

test('each schedule without an end lasts until the next, by the local clock on both sides of summer time', () => {
  const winter = ['2027-03-27T06:59:59Z', '2027-03-27T07:00:00Z', '2027-03-27T21:59:59Z', '2027-03-27T22:00:00Z'];
  const summer = ['2027-03-28T05:59:59Z', '2027-03-28T06:00:00Z', '2027-03-28T20:59:59Z', '2027-03-28T21:00:00Z'];
  for (const times of [winter, summer]) assert.deepEqual(sharesAt(DAY_AND_NIGHT, times), [0.8, 0.2, 0.2, 0.8]);
});

test('a start that summer time skips comes when the clocks change, and one that comes twice counts once', () => {
  const early = [{ start: '30 2 * * *', end: '0 4 * * *', cpu: '10%', ...BERLIN }];
  assert.deepEqual(sharesAt(early, ['2027-03-28T00:59:00Z', '2027-03-28T01:00:00Z', '2027-03-28T02:00:00Z']), [
    null,
    0.1,
    null,
  ]);
  const autumn = ['00:29', '00:30', '01:15', '02:59', '03:00'].map((time) => `2027-10-31T${time}:00Z`);
  assert.deepEqual(sharesAt(early, autumn), [null, 0.1, 0.1, 0.1, null]);
});

test('a window that summer time skips whole is empty, not a day long', () => {
  const at = ['2027-03-28T01:00:00Z', '2027-03-28T12:00:00Z', '2027-03-29T00:30:00Z'];
  assert.deepEqual(sharesAt([{ start: '0 2 * * *', end: '0 3 * * *', cpu: '10%', ...BERLIN }], at), [null, null, 0.1]);
  const turns = [
    { start: '0 2 * * *', cpu: '10%', ...BERLIN },
    { start: '0 3 * * *', cpu: '90%', ...BERLIN },
  ];
  assert.deepEqual(sharesAt(turns, at), [0.9, 0.9, 0.1]);
});

test('a schedule for memory alone does not end one for CPU', () => {
  assert.deepEqual(
    sharesAt([...DAY_AND_NIGHT, { start: '0 12 * * *', memory: '50%', ...BERLIN }], ['2027-01-05T15:00Z']),
    [0.2],
  );
});

test('a window that began long ago is found', () => {
  const winter = [{ start: '0 0 1 11 *', end: '0 0 1 3 *', cpu: '30%', ...BERLIN }];
  assert.deepEqual(sharesAt(winter, ['2027-02-20T00:00:00Z', '2027-03-02T00:00:00Z']), [0.3, null]);
});

test('a one-off window wins while it is lower, and is drained for from the level before it', () => {
  const sale = {
    from: '2027-11-11T00:00',
    until: '2027-11-12T00:00',
    timeZone: 'Asia/Shanghai',
    drain: '1h',
    cpu: '10%',
  };
  const times = ['10T14:59', '10T15:30', '10T15:45', '10T16:00', '11T15:59', '11T16:00'].map(
    (time) => `2027-11-${time}Z`,
  );
  assert.deepEqual(sharesAt([sale], times, { cpu: 0.5 }), [null, 0.3, 0.2, 0.1, 0.1, null]);
  assert.deepEqual(sharesAt([sale, ...DAY_AND_NIGHT], times), [0.2, 0.16, 0.14, 0.1, 0.1, 0.2]);
});

test('a larger share does not come early', () => {
  const drained = DAY_AND_NIGHT.map(({ drain, ...rest }) => rest);
  assert.deepEqual(sharesAt(drained, ['2027-01-05T21:45:00Z', '2027-01-06T06:45:00Z']), [0.2, 0.5]);
});

const CRON = { start: '0 8 * * *', timeZone: 'UTC', cpu: '10%' };
const ONCE = { from: '2027-01-01T00:00Z', for: '1h', cpu: '10%' };
for (const [schedule, expected] of [
  [{ ...CRON, start: '0 8 * *' }, /schedules\.start: expected a cron expression/],
  [{ ...CRON, start: '0 8 30 2 *' }, /that comes true/],
  [{ ...CRON, timeZone: undefined }, /expected a timeZone/],
  [{ ...CRON, timeZone: 'CEST+2' }, /schedules\.timeZone: expected a time zone/],
  [{ ...CRON, cpu: undefined }, /expected a share of cpu/],
  [{ ...CRON, cpus: '10%' }, /schedules\.cpus: expected one of the keys name, /],
  [{ ...CRON, end: '0 9 * * *', for: '1h' }, /expected start with end, with for, or alone/],
  [{ ...ONCE, from: '2027-02-30T00:00Z' }, /schedules\.from: expected a date and time/],
  [{ ...ONCE, from: '2027-01-01T00:00' }, /expected a timeZone/],
  [{ ...ONCE, for: undefined }, /expected from with either until or for/],
  [{ ...ONCE, for: undefined, until: '2026-01-01T00:00Z' }, /expected until to be later/],
]) {
  test(`refuses ${JSON.stringify(schedule)}`, () => assert.throws(() => load([schedule]), expected));
}

test('a bad schedule in a file is named by its line', (t) => {
  const dir = scratch(t, { c: `schedules:\n  - ${JSON.stringify(CRON)}\n  - start: 0 8 * * *\n    cpu: 150%\n` });
  assert.throws(() => loadConfig(`${dir}/c`, []), /c:3: schedules\.cpu: expected a percentage/);
});

for (const [args, expected] of [
  ['--cpu 20 --for 2h', /--cpu: expected a percentage from 0% to 100%, got "20"; write 20%/],
  ['--cpu 20% --for 2', /--for: expected a time.*write 2h or 2m/],
  ['--release --memory 20% --for 1h30m', /--release does not go with/],
  ['--cpu 20%', /hold needs --for/],
  ['--for 2h', /hold needs --cpu, --memory or both/],
  ['--release --cpu 20%', /--release does not go with/],
]) {
  test(`hold ${args} is bad usage`, async () => {
    const { status, stderr } = await cotenant(['hold', '--config=/dev/null', ...args.split(' ')]);
    assert.match(stderr, expected);
    assert.equal(status, 2);
  });
}

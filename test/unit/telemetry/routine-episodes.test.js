import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { describeSummary, RoutineEpisodes } from '../../../dist/telemetry/routine-episodes.js';

const CPU = { resource: 'cpu' };
const DISK = { resource: 'disk', device: 'sda' };
const started = (of = CPU) => ({ type: 'pressure_started', ...of, verdicts: [{ pod: '/a', podName: 'web/a' }] });
const changed = (toCores, name = 'pressure') => ({ type: 'limit_changed', ...CPU, toCores, ceiling: { name } });
const ended = (of = CPU) => ({ type: 'pressure_ended', ...of, durationMs: 3000 });
const EPISODE = [started(), changed(1), changed(null, 'capacity'), ended()];

function newLog() {
  const [written, summaries] = [[], []];
  const routine = new RoutineEpisodes(
    ({ event }) => written.push(event),
    (summary) => summaries.push(summary),
  );
  const give = (events, atMs = 0) => {
    for (const event of events) routine.take({ event }, atMs);
  };
  return { routine, written, summaries, give };
}

/** One that has logged as many episodes whole as it will for now. */
function tiredLog() {
  const log = newLog();
  for (let count = 0; count < 5; count++) log.give([...EPISODE, started(DISK), ended(DISK)]);
  assert.equal(log.written.splice(0).length, 30);
  return log;
}

test('after five routine episodes the rest are summed up, and one in ten minutes is logged', () => {
  const { routine, written, summaries, give } = tiredLog();
  give([...EPISODE, ...EPISODE], 1000);
  routine.tick(300_000);
  assert.deepEqual([written, summaries], [[], []]);
  routine.tick(301_000);
  const counts = { forMs: 300_000, lines: 8, episodes: 2, durationMs: 6000, longestMs: 3000 };
  assert.deepEqual(summaries, [{ ...CPU, ...counts, pods: [{ pod: '/a', podName: 'web/a' }] }]);
  assert.match(
    describeSummary(summaries[0]),
    /300 s: 8 routine lines on CPU pressure, with 2 short episodes of up to 3 s/,
  );
  give([...EPISODE, ...EPISODE], 600_000);
  assert.deepEqual(written, EPISODE);
});

const UNUSUAL = {
  'that does not help a pod': [started(), changed(1), { type: 'pod_excused', ...CPU }, changed(null), ended()],
  'that does not help on a disk': [started(DISK), { ...ended(DISK), reason: 'no_help' }],
  'in which a hold begins to bind': [started(), changed(1), changed(0.5, 'hold'), ended()],
};
for (const [name, events] of Object.entries(UNUSUAL)) {
  test(`an episode ${name} is logged whole`, () => {
    const { written, give } = tiredLog();
    give(events);
    assert.deepEqual(written, events);
  });
}

test('a second hold is news, as the first was', () => {
  const { written, give } = tiredLog();
  give([changed(0.5, 'hold'), changed(null, 'capacity')]);
  written.length = 0;
  const events = UNUSUAL['in which a hold begins to bind'];
  give(events);
  assert.deepEqual(written, events);
});

const CAUSES = {
  'it lasts': (routine) => routine.tick(30_001),
  'something goes wrong': (routine) => routine.showAll(),
  'the daemon stops': (routine) => routine.flush(1),
};
for (const [name, cause] of Object.entries(CAUSES)) {
  test(`an episode is logged from its start once ${name}`, () => {
    const { routine, written, give } = tiredLog();
    give(EPISODE.slice(0, 2));
    assert.deepEqual(written, []);
    cause(routine);
    assert.deepEqual(written, EPISODE.slice(0, 2));
    give(EPISODE.slice(2));
    assert.deepEqual(written, EPISODE);
  });
}

test('what is no part of an episode is logged at once', () => {
  const { written, give } = tiredLog();
  const others = [changed(1, 'share'), { type: 'container_adopted' }, { type: 'node_resized' }];
  give([others[0], started(), others[1], changed(1, 'share'), others[2], ended()]);
  assert.deepEqual(written, others);
});

test('an endless episode logs its first changes, a limit that stands, and those around trouble', () => {
  const { routine, written, give } = newLog();
  const changes = (from, length) => Array.from({ length }, (_, index) => changed(from + index));
  give([started(), ...changes(0, 100)]);
  routine.tick(30_001);
  assert.deepEqual(written.splice(0), [started(), ...changes(0, 20), changed(99)]);
  give(changes(100, 5), 40_000);
  routine.showAll();
  give([...changes(105, 30), ended()], 40_000);
  assert.deepEqual(written, [...changes(100, 25), changed(134), ended()]);
});

test('every line is either logged once or counted once', () => {
  const events = fc.constantFrom(...EPISODE, ...Object.values(UNUSUAL).flat());
  const history = fc.array(fc.tuple(events, fc.nat(20_000), fc.integer({ min: 1, max: 15 })), { size: 'large' });
  const addsUp = (steps) => {
    const { routine, written, summaries, give } = tiredLog();
    let [atMs, given] = [0, 0];
    for (const [event, gapMs, times] of steps) {
      atMs += gapMs;
      given += times;
      give(
        Array.from({ length: times }, () => ({ ...event })),
        atMs,
      );
      routine.tick(atMs);
    }
    routine.flush(atMs);
    assert.equal(new Set(written).size, written.length);
    assert.equal(
      summaries.reduce((sum, { lines }) => sum + lines, written.length),
      given,
    );
  };
  fc.assert(fc.property(history, addsUp));
});

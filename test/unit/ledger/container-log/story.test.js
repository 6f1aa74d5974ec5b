import assert from 'node:assert/strict';
import { test } from 'node:test';
import { hasNews, NO_STORY, withEnding, withReading } from '../../../../dist/ledger/container-log/story.js';
import { tell } from '../../../../dist/ledger/container-log/wording.js';
import { EVICTION_REASONS } from '../../../../dist/model/eviction.js';
import { SLOWDOWNS } from '../../../../dist/model/metering.js';
import { STARVATION_CAUSES } from '../../../../dist/resources/cpu/model.js';
import { ID, reading, START_MS } from './scene.js';

const NODE_CORES = 8;
const THROTTLED = [['throttled', 'pressure', 10]];
const times = (count, slowed) => Array.from({ length: count }, () => slowed);
const step = (story, metering) => withReading(story, metering.containers[0], metering, NODE_CORES);
const after = (readings) => readings.reduce((story, slowed, at) => step(story, reading(at, slowed)), NO_STORY);
const ended = (story, ending) => withEnding(story, { atMs: START_MS + 5000, isCause: false, ...ending });
const isTold = (story) => hasNews(story, NO_STORY);

test('a starved and preempted container is told when, why, and what that means', () => {
  const story = after([
    [
      ['throttled', 'pressure', 5],
      ['starved', 'pods', 4],
    ],
    [['starved', 'pods', 10]],
  ]);
  assert.equal(
    tell(ID, ended(story, { atMs: START_MS + 19_000, route: 'rm', reason: 'starved' })),
    `On this node YARN runs beside Kubernetes pods, and cotenant lets the pods go first.
This is what that meant for ${ID}.

2027-01-31 14:00:00 UTC  It was slowed, until 2027-01-31 14:00:20 UTC at least.
  For 14 s it was starved of CPU, because pods came first.
  For 5 s its CPU was limited, because pods came first.

2027-01-31 14:00:19 UTC  The ResourceManager was asked to preempt it, because it was starved of CPU on this node.
  Spark and MapReduce count no failure for that, and run its work again. Flink counts one.
`,
  );
});

test('a kill counts as a failure, and the job is blamed only for a shortage that it made', () => {
  const killed = (reason, isCause) => tell(ID, ended(NO_STORY, { route: 'local', reason, isCause }));
  assert.match(killed('oom', false), /killed, because .* out of memory\.\n.*137.* a failure\.\n.*did nothing wrong/);
  assert.match(killed('oom', true), /a failure\.\n {2}Its own growth made the shortage\. [^\n]*\n$/);
  assert.match(killed('disk_space', true), /Its own writes were filling the disk/);
});

test('routine slowdowns are not told, however many they are', () => {
  const routine = {
    'brief cuts': times(1000, [['throttled', 'pressure', 3]]),
    'episodes of under a minute': times(100, [...times(5, THROTTLED), []]).flat(),
    'a moment of starvation': [[['starved', 'pods', 9]], []],
    'a limit that was only planned': times(100, [['throttled', 'share', 10, { isPlanned: true }]]),
    'waiting behind other containers': times(100, [['contended', 'pods', 10, { least: 6 }]]),
  };
  for (const [name, readings] of Object.entries(routine)) assert.equal(isTold(after(readings)), false, name);
});

test('a long slowdown is told while it lasts, and again with its end', () => {
  for (const kind of SLOWDOWNS) assert.ok(isTold(after(times(6, [[kind, 'pods', 10]]))), kind);
  const lasting = after(times(6, THROTTLED));
  assert.match(tell(ID, lasting), /until 2027-01-31 14:01:00 UTC at least\.\n {2}For 60 s its CPU was limited/);
  for (const last of [reading(6), reading(6, [], { hasEnded: true, seconds: 0 })]) {
    assert.ok(hasNews(step(lasting, last), lasting));
    assert.match(tell(ID, step(lasting, last)), /until 2027-01-31 14:01:00 UTC\.\n/);
  }
});

test('an episode begins no earlier than the container', () => {
  const story = step(NO_STORY, reading(0, [['starved', 'pods', 3]], { seconds: 3 }));
  assert.match(tell(ID, step(story, reading(1, [['starved', 'pods', 10]]))), /14:00:07 UTC {2}It was slowed/);
});

test('a short slowdown is told beside an eviction that falls in it', () => {
  const evicted = ended(NO_STORY, { route: 'rm', reason: 'thrashing' });
  const story = step(evicted, reading(0, [['reclaimed', 'thrashing', 6]]));
  assert.ok(hasNews(story, evicted));
  assert.match(tell(ID, story), /For 6 s it waited for memory, because pods needed the memory\./);
});

test('an episode of a day is written under a hundred times, and is never a tenth out of date', () => {
  let [story, told, writes] = [NO_STORY, NO_STORY, 0];
  for (let at = 0; at < 8640; at++) {
    story = step(story, reading(at, THROTTLED));
    if (hasNews(story, told)) [told, writes] = [story, writes + 1];
    if (at >= 5) assert.ok(story.present.delays[0].seconds < 1.1 * told.present.delays[0].seconds);
  }
  assert.ok(writes < 100, `${writes}`);
});

test('the text stays under 4 KiB, in ASCII, and says how much it leaves out', () => {
  const all = SLOWDOWNS.flatMap((kind) => STARVATION_CAUSES.map((cause) => [kind, cause, 100]));
  let story = after([...times(1000, [all, []]).flat(), all]);
  for (let kill = 0; kill < 100; kill++) story = ended(story, { route: 'local', reason: 'oom', isCause: true });
  const text = tell(ID, story);
  assert.ok(text.length < 4096, `${text.length}`);
  assert.match(text, /^[\n -~]+$/);
  assert.match(text, /left out: 995\./);
});

test('every cause has words, and no name of a pod, a disk or anything else gets in', () => {
  const textOf = (kind, cause) => tell(ID, after(times(6, [[kind, cause, 10]])));
  for (const cause of STARVATION_CAUSES) assert.match(textOf('starved', cause), /CPU, because \w/, cause);
  for (const cause of EVICTION_REASONS) assert.match(textOf('reclaimed', cause), /memory, because \w/, cause);
  for (const kind of SLOWDOWNS)
    for (const cause of ['nvme-payments', 'constructor'])
      assert.doesNotMatch(textOf(kind, cause), /payments|checkout|function|undefined/);
});

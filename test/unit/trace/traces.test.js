import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { TraceDirectory } from '../../../dist/trace/directory.js';
import { parseTrace } from '../../../dist/trace/format.js';
import { Recorder } from '../../../dist/trace/recorder.js';
import { cotenant } from '../../rigs/cli.js';
import { FORMAT_1, hostileTrace } from '../../rigs/traces.js';
import { scratch } from '../scratch.js';

const TEXT = readFileSync(FORMAT_1, 'utf8');
const WHOLE = parseTrace(TEXT);
const stepAt = (atMs, pods = []) => ({
  type: 'step',
  resource: 'cpu',
  sample: { atMs, pods },
  checkpoint: {},
  after: {},
});

test('a trace of format 1 opens whole, and every step of it can be replayed', async () => {
  assert.deepEqual([WHOLE.header.version, WHOLE.damaged, WHOLE.records.length], [1, [], TEXT.split('\n').length - 2]);
  const { steps, skippedSteps } = JSON.parse((await cotenant(['replay', FORMAT_1, '--json'])).stdout);
  assert.deepEqual([steps, skippedSteps], [WHOLE.records.filter(({ type }) => type === 'step').length, 0]);
});

test('a torn last record loses only itself', () => {
  const cuts = fc.integer({ min: TEXT.indexOf('\n') + 1, max: TEXT.length });
  const losesOnlyItself = (length) => {
    const lines = TEXT.slice(0, length).split('\n').slice(1);
    const isWhole = lines.at(-1) !== '' && TEXT[length] === '\n';
    const { records, damaged } = parseTrace(TEXT.slice(0, length));
    assert.deepEqual(records, WHOLE.records.slice(0, lines.length - Number(!isWhole)));
    assert.deepEqual(damaged, isWhole || lines.at(-1) === '' ? [] : [lines.length + 1]);
  };
  fc.assert(fc.property(cuts, losesOnlyItself), { numRuns: 20 });
});

test('replay and report name a damaged line, and refuse what is no trace of theirs', async (t) => {
  const cwd = scratch(t, {
    torn: `${TEXT}{"type":"st`,
    newer: TEXT.replace('"version":1', '"version":3'),
    other: 'mode: observe\n',
    'empty/file': '',
  });
  for (const command of ['replay', 'report']) {
    const run = async (name) => {
      const { status, stderr } = await cotenant([command, name], { cwd });
      return `${status} ${stderr}`;
    };
    assert.match(await run('torn'), /^0 cotenant: torn:\d+: this record cannot be read/);
    assert.match(await run('newer'), /^1 .*a newer release wrote it \(format 3\)/);
    assert.match(await run('other'), /^1 .*does not begin as a trace does/);
    assert.match(await run('empty'), /^1 .*there is no trace in it/);
    assert.match(await run('absent'), /^1 .*no such trace/);
  }
  assert.equal((await cotenant(['report', 'torn', '--output', './torn'], { cwd })).status, 2);
  assert.equal(readFileSync(join(cwd, 'torn'), 'utf8'), `${TEXT}{"type":"st`);
});

test('replay shows where another configuration decides otherwise, and names in it stay text', async (t) => {
  const cwd = scratch(t, { trace: hostileTrace(), 'other.yaml': 'cpu: { prevent: false, floor: 75% }\n' });
  const { stdout } = await cotenant(['replay', 'trace', '--config', 'other.yaml', '--set', 'disk.floor=9Mi'], { cwd });
  assert.match(stdout, /this configuration decides otherwise in \d+ of/);
  assert.match(stdout, /cpu limit +1.27 cores +1.5 cores/);
  assert.match(stdout, /<img.* cap +4 MiB\/s +9 MiB\/s/);
  assert.doesNotMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
});

test('traces keep under their cap, the oldest go first, and other files stay', async (t) => {
  const dir = scratch(t, { '20200101T000000.000Z.jsonl': 'x'.repeat(400), 'kept.jsonl': 'x'.repeat(5000) });
  const folder = new TraceDirectory(dir, 1000);
  const sizes = () => readdirSync(dir).map((name) => statSync(join(dir, name)).size);
  await folder.begin(new Date('2021-01-01'));
  await folder.append(Buffer.alloc(500));
  assert.deepEqual(sizes(), [400, 500, 5000]);
  await folder.begin(new Date('2022-01-01'));
  await folder.append(Buffer.alloc(300));
  assert.deepEqual(sizes(), [500, 300, 5000]);
  for (const length of [600, 200, 1]) await folder.append(Buffer.alloc(length));
  assert.deepEqual(sizes(), [900, 5000]);
});

test('the recorder keeps 5 s on each side of an episode', () => {
  const [recorder, kept] = [new Recorder(), []];
  for (let atMs = 0; atMs <= 60_000; atMs += 1000) {
    recorder.note(stepAt(atMs));
    if (atMs === 30_000) recorder.trigger(atMs);
    kept.push(...(recorder.take(atMs)?.steps ?? []).map(({ sample }) => sample.atMs / 1e3));
  }
  assert.deepEqual(kept, [25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36]);
});

test('pressure that never ends on a large node is recorded in stretches, and in traces of 5 minutes', () => {
  const [recorder, pods] = [new Recorder(), Array(99).fill({})];
  let [steps, traces] = [0, 0];
  for (let atMs = 0; atMs < 590_000; atMs += 40) {
    recorder.note(stepAt(atMs, pods));
    recorder.trigger(atMs);
    const taken = recorder.take(atMs);
    [steps, traces] = [steps + taken.steps.length, traces + taken.isFirst];
  }
  assert.equal(traces, 2);
  assert.ok(steps > 600 && steps < 720, String(steps));
});

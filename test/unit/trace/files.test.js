// Traces as the writer leaves them on disk, and how they are found.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { loadConfig, NO_FILE } from '../../../dist/config/load.js';
import { MIB, monotonicMs } from '../../../dist/model/units.js';
import { Compressor } from '../../../dist/trace/compression.js';
import { findTraces } from '../../../dist/trace/find.js';
import { lineOf, parseTrace } from '../../../dist/trace/format.js';
import { STATE_VERSION } from '../../../dist/trace/model.js';
import { readTrace } from '../../../dist/trace/read.js';
import { RunningApplications } from '../../../dist/trace/running.js';
import { TraceWriter } from '../../../dist/trace/writer.js';
import { cotenant } from '../../rigs/cli.js';
import { FORMAT_1 } from '../../rigs/traces.js';
import { scratch } from '../scratch.js';

const TEXT = readFileSync(FORMAT_1, 'utf8');
const WHOLE = parseTrace(TEXT);
const STEP = WHOLE.records.find(({ resource }) => resource === 'cpu');
const stepAt = (atMs) => ({ ...STEP, sample: { ...STEP.sample, atMs } });
const app = (number) => `application_1800000000000_${String(number).padStart(4, '0')}`;
const container = (number) => `${app(number).replace('application', 'container_e07')}_01_000002`;
const evictionOf = (number) => ({ type: 'container_evicted', resource: 'memory', container: container(number) });

test('the writer ends a trace with its contents, and a trace that lost its end is found by the same', async (t) => {
  const { config } = loadConfig(NO_FILE, [`stateDir=${scratch(t)}`], { readsHadoop: false });
  const writer = new TraceWriter(config, assert.ifError, async () => []);
  const numbers = Array.from({ length: 40 }, (_, index) => index + 1);
  const record = (isFirst, atMs) => writer.record({ isFirst, steps: [stepAt(atMs)] }, { byCgroup: new Map() });
  const startMs = Date.now() - 4000;
  writer.noteContainers([container(1)]);
  writer.noteContainers(numbers.slice(1, 20).map(container));
  record(true, monotonicMs() - 4000);
  writer.noteContainers(numbers.slice(20).map(container));
  record(false, monotonicMs());
  writer.event(evictionOf(41));
  await writer.end();

  const directory = join(config.stateDir, 'traces');
  const [stated] = findTraces(directory, { application: app(1) }, assert.fail);
  assert.deepEqual([stated.applications.toSorted(), stated.evicted], [[...numbers, 41].map(app), [app(41)]]);
  assert.ok(stated.fromMs >= startMs - 2 && stated.toMs >= stated.fromMs + 4000 && stated.toMs <= Date.now() + 2);
  assert.match(gunzipSync(readFileSync(writer.file)).toString(), /\n\{"type":"contents".*\n$/);
  assert.deepEqual(readTrace(directory).damaged, []);

  const bytes = readFileSync(writer.file);
  // Only the end is read, so the rest may be anything.
  writeFileSync(writer.file, Buffer.from(bytes).fill(0, 0, 100));
  assert.deepEqual(findTraces(directory, {}, assert.fail), [stated]);
  writeFileSync(writer.file, bytes);
  truncateSync(writer.file, bytes.lastIndexOf(bytes.subarray(0, 8)) - 10);
  const [scanned] = findTraces(directory, {}, assert.fail);
  assert.deepEqual([scanned.applications, scanned.evicted], [stated.applications, stated.evicted]);
  assert.ok(Math.abs(scanned.fromMs - stated.fromMs) <= 2 && Math.abs(scanned.toMs - stated.toMs) <= 2);
});

test('an application that left more than 5 s before a trace is not in it', () => {
  const running = new RunningApplications();
  running.note([container(1), container(2)], 0);
  running.note([container(2), 'not-a-container'], 1000);
  assert.deepEqual([running.list(6000), running.list(6001)], [[app(2), app(1)], [app(2)]]);
});

test('a crash loses nothing that was flushed, whatever follows it in the file', async (t) => {
  const [file, compressor, lines] = [join(scratch(t), 'trace'), new Compressor(), TEXT.split(/(?<=\n)/)];
  const pieces = [];
  for (const line of lines) pieces.push(await compressor.add(line));
  const tails = fc.oneof(fc.nat(), fc.constant(Buffer.alloc(4096)), fc.constant(Buffer.alloc(9, 0xff)));
  const keepsTheRest = (flushed, tail) => {
    const isTorn = typeof tail === 'number';
    const after = isTorn ? pieces[flushed].subarray(0, tail % pieces[flushed].length) : tail;
    writeFileSync(file, Buffer.concat([...pieces.slice(0, flushed), after]));
    const { records, damaged } = readTrace(file);
    assert.deepEqual(records, WHOLE.records.slice(0, Math.max(records.length, flushed - 1)));
    if (!isTorn) assert.deepEqual(damaged, [flushed + 1]);
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: lines.length - 1 }), tails, keepsTheRest), { numRuns: 30 });
});

test('a piece that is larger than zlib’s buffers comes out whole', async () => {
  const text = Array.from({ length: 100_000 }, (_, index) => Math.sin(index)).join();
  const compressor = new Compressor();
  const piece = await compressor.add(text);
  const rest = await compressor.finish();
  assert.ok(rest.length <= 16, 'the piece needs only gzip’s trailer');
  assert.equal(gunzipSync(Buffer.concat([piece, rest])).toString(), text);
});

test('a small file that expands to too much text, too many lines or too long a line does no harm', (t) => {
  const file = join(scratch(t), 'trace');
  const read = (filler, mebibytes) => {
    const member = gzipSync(Buffer.alloc(MIB, filler));
    writeFileSync(file, Buffer.concat([gzipSync(lineOf(WHOLE.header)), ...Array(mebibytes).fill(member)]));
    return readTrace(file);
  };
  assert.throws(() => read('x', 10_000), /trace: it holds more than 256 MiB of text/);
  assert.throws(() => read('\n', 20), /trace: it has over 1000000 lines/);
  const long = `{"type":"event","atMs":1,"event":{"type":"a","detail":[${'0,'.repeat(8 * MIB)}0]}}`;
  assert.deepEqual(parseTrace(lineOf(WHOLE.header) + long).damaged, [2]);
});

/** Four traces of 20 s on one day. The first is of format 1, and names its application only among the five largest. */
function stored(t) {
  const directory = scratch(t, { 'notes.txt': '' });
  const store = (clock, version, records) => {
    const epochMs = Date.parse(`2027-01-01T${clock}Z`);
    const text = [
      { ...WHOLE.header, version, stateVersion: STATE_VERSION, epochMs },
      stepAt(0),
      ...records,
      stepAt(20_000),
    ]
      .map(lineOf)
      .join('');
    const name = `20270101T${clock.replaceAll(':', '')}.000Z.jsonl`;
    if (version === 1) writeFileSync(join(directory, name), text);
    else writeFileSync(join(directory, `${name}.gz`), gzipSync(text));
  };
  const running = (...numbers) => ({ type: 'running', applications: numbers.map(app) });
  const largest = { id: app(1), cores: 1, unreclaimableBytes: 0, diskBytesPerSecond: 0 };
  store('10:00:00', 1, [{ type: 'applications', atMs: 5, applications: [largest] }]);
  store('12:00:00', 2, [running(2, 3), { type: 'event', atMs: 9, event: evictionOf(3) }]);
  store('14:00:20', 2, [running(2, 3)]);
  store('14:00:50', 2, [running(4)]);
  const find = async (...flags) => {
    const { status, stdout, stderr } = await cotenant(['replay', directory, '--json', ...flags]);
    return { status, stderr, clock: stdout && basename(JSON.parse(stdout).file).slice(9, 15) };
  };
  return { directory, find };
}

test('replay finds a trace by application, container or time, and names the others', async (t) => {
  const { find } = stored(t);
  assert.deepEqual(await find('--application', app(1)), { status: 0, stderr: '', clock: '100000' });
  assert.deepEqual(await find('--at', '2027-01-01T12:00:10Z'), { status: 0, stderr: '', clock: '120000' });
  const newest = await find('--application', container(2));
  assert.equal(newest.clock, '140020');
  assert.match(newest.stderr, /2 traces match.*\n.*also .*T120000.* \(2027-01-01T12:00:00Z to 2027-01-01T12:00:20Z\)/);
  assert.equal((await find('--application', app(3))).clock, '120000', 'it lost a container there');
  assert.equal((await find('--at', '2027-01-01T14:00Z')).clock, '140020');
  assert.equal((await find('--at', '2027-01-01T14:00Z', '--application', app(4))).clock, '140050');
});

test('a search that finds nothing names the nearest trace, and bad input is refused', async (t) => {
  const { directory, find } = stored(t);
  const says = async (...flags) => {
    const { status, stderr } = await find(...flags);
    return `${status} ${stderr}`;
  };
  assert.match(await says('--at', '2027-01-01T12:30Z'), /^1 .*no trace is within a minute.*nearest is .*T120000/);
  assert.match(await says('--at', '2027-01-01T12:00Z', '--application', app(4)), /^1 .*nearest is .*T140050/);
  assert.match(await says('--application', app(9)), /^1 .*go back to 2027-01-01T10:00:00Z.*newest is .*T140050/);
  assert.match(await says('--application', 'spark'), /^2 .*--application: expected/);
  assert.match(await says('--at', 'noon-ish'), /^2 .*--at: expected/);
  assert.match((await cotenant(['replay', FORMAT_1, '--at', 'now'])).stderr, /search a directory/);
  assert.match((await cotenant(['replay', scratch(t), '--at', 'now'])).stderr, /there is no trace in it/);
  writeFileSync(join(directory, '20270101T110000.000Z.jsonl.gz'), 'spoilt');
  assert.match(await says('--application', app(1)), /^0 .*passed over .*T110000.*does not begin as a trace does/);
});

test('report finds a trace too, and names its page after it', async (t) => {
  const [{ directory }, cwd] = [stored(t), scratch(t)];
  const { stdout } = await cotenant(['report', directory, '--application', app(4)], { cwd });
  assert.deepEqual([stdout, readdirSync(cwd)], ['20270101T140050.000Z.html\n', ['20270101T140050.000Z.html']]);
  assert.ok(statSync(join(cwd, stdout.trim())).size > 0);
});

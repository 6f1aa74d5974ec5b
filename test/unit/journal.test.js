import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, rmdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { JournalFile } from '../../dist/state/journal-file.js';
import { pretendFiles, scratch } from './scratch.js';

// Never edit these fixtures: an upgrade takes over the journal of the release before it.
const [FORMAT_1, FORMAT_2, FORMAT_3] = [1, 2, 3].map((format) =>
  readFileSync(new URL(`fixtures/journal-format-${format}.json`, import.meta.url), 'utf8'),
);
const { version: _, bootId, ...CONTENTS } = JSON.parse(FORMAT_3);
const NOTHING = {
  cgroups: [],
  memory: [],
  disks: [],
  oomScores: [],
  created: [],
  adopted: [],
  node: null,
  marked: null,
  plannedCores: null,
};

function stateDir(t, text, boot = bootId) {
  pretendFiles(t, { '/proc/sys/kernel/random/boot_id': `${boot}\n` });
  return scratch(t, text === undefined ? {} : { 'journal.json': text });
}

const addPath =
  (path) =>
  ({ created }) => ({ created: [...created, { hierarchy: 'cpu', path }] });

test('opening writes nothing; an update makes a private file that the next start reads', async (t) => {
  const parent = stateDir(t);
  const dir = join(parent, 'lib/cotenant');
  const journal = new JournalFile(dir);
  assert.deepEqual([journal.contents, journal.isEmpty, readdirSync(parent)], [NOTHING, true, []]);
  await journal.update(() => CONTENTS);
  assert.deepEqual([new JournalFile(dir).contents, journal.isEmpty], [CONTENTS, false]);
  assert.deepEqual(readdirSync(dir), ['journal.json']);
  assert.equal(statSync(journal.file).mode & 0o077, 0);
});

test('format 1 opens whole', (t) => {
  const { cgroups, created, adopted, node } = JSON.parse(FORMAT_1);
  assert.deepEqual(new JournalFile(stateDir(t, FORMAT_1)).contents, { ...NOTHING, cgroups, created, adopted, node });
});

test('format 2 opens whole', (t) => {
  assert.deepEqual(new JournalFile(stateDir(t, FORMAT_2)).contents, { ...CONTENTS, marked: null, plannedCores: null });
});

test('format 3 opens', (t) => assert.deepEqual(new JournalFile(stateDir(t, FORMAT_3)).contents, CONTENTS));

test('a reboot forgets the cgroups, but not the node’s size at the RM, or the marks on its Node', (t) => {
  assert.deepEqual(new JournalFile(stateDir(t, FORMAT_3, 'later')).contents, {
    ...NOTHING,
    node: CONTENTS.node,
    marked: CONTENTS.marked,
  });
});

test('the file goes once there is nothing to undo', async (t) => {
  const dir = stateDir(t, FORMAT_3);
  await new JournalFile(dir).update(() => NOTHING);
  assert.deepEqual(readdirSync(dir), []);
});

for (const [name, text, reason = /cannot be read/] of [
  ['empty', ''],
  ['cut short', FORMAT_3.slice(0, 200)],
  ['zeroed', '\0'.repeat(512)],
  ['not an object', 'null'],
  ['without its cgroups', JSON.stringify({ ...JSON.parse(FORMAT_3), cgroups: undefined })],
  ['with a quota as text', FORMAT_3.replace('50000', '"50000"')],
  ['with a path that leaves the hierarchy', FORMAT_3.replace('/hadoop-yarn', '/../etc')],
  ['from a newer release', '{"version":4,"entries":[]}', /newer release/],
]) {
  test(`a file that is ${name} is refused, named and kept`, (t) => {
    const file = join(stateDir(t, text), 'journal.json');
    assert.throws(
      () => new JournalFile(join(file, '..')),
      ({ message }) => message.includes(file) && reason.test(message),
    );
    assert.equal(readFileSync(file, 'utf8'), text);
  });
}

test('a failed write changes nothing, and the next one works', async (t) => {
  const dir = stateDir(t, FORMAT_3);
  const journal = new JournalFile(dir);
  // Unlike a permission, this stops root too.
  mkdirSync(`${journal.file}.new`);
  await assert.rejects(journal.update(addPath('/lost')), /cannot be written/);
  assert.deepEqual([journal.contents, readFileSync(journal.file, 'utf8')], [CONTENTS, FORMAT_3]);
  assert.match(journal.error, /journal\.json/);

  rmdirSync(`${journal.file}.new`);
  await journal.update(addPath('/kept'));
  assert.deepEqual(new JournalFile(dir).contents, { ...CONTENTS, ...addPath('/kept')(CONTENTS) });
  assert.equal(journal.error, null);
});

test('the draft that a crash left is neither read nor in the way', async (t) => {
  const dir = scratch(t, { 'journal.json.new': '{"version":1,' });
  await new JournalFile(dir).update(() => CONTENTS);
  assert.deepEqual([new JournalFile(dir).contents, readdirSync(dir)], [CONTENTS, ['journal.json']]);
});

test('concurrent updates all land in order, around one that throws', async (t) => {
  const dir = stateDir(t);
  const journal = new JournalFile(dir);
  const paths = Array.from({ length: 20 }, (_, index) => `/${index}`);
  const changes = paths.map(addPath).toSpliced(10, 0, () => assert.fail('a broken change'));
  const results = await Promise.allSettled(changes.map((change) => journal.update(change)));
  assert.deepEqual(
    results.flatMap(({ status }, index) => (status === 'rejected' ? index : [])),
    [10],
  );
  assert.deepEqual(
    new JournalFile(dir).contents.created.map(({ path }) => path),
    paths,
  );
});

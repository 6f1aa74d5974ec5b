import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  chownSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { openJournal } from '../../../dist/daemon/restore.js';
import { fromPublic } from '../../../dist/model/public-names.js';
import { assertFinite, check, damaged, mangled } from '../properties.js';
import { pretendFiles, scratch } from '../scratch.js';

// Never edit this fixture: an upgrade takes over the journal of the release before it.
const FORMAT_4 = readFileSync(new URL('../fixtures/journal-format-4.json', import.meta.url), 'utf8');
const { version: _, bootId, ...RELEASED } = JSON.parse(FORMAT_4, fromPublic);
// What a journal of that release stands for under the keys that it lacks.
const ADDED = { childCgroups: [], idleClass: null, ioCost: [], ioWeights: [] };
const CONTENTS = { ...RELEASED, ...ADDED };
const NOTHING = {
  ...ADDED,
  cgroups: [],
  memory: [],
  disks: [],
  oomScores: [],
  created: [],
  adopted: [],
  node: null,
  marked: null,
  plannedCores: null,
  cpusets: null,
  egress: null,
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
  const journal = openJournal(dir);
  assert.deepEqual([journal.contents, journal.isEmpty, readdirSync(parent)], [NOTHING, true, []]);
  await journal.update(() => CONTENTS);
  assert.deepEqual([openJournal(dir).contents, journal.isEmpty], [CONTENTS, false]);
  assert.deepEqual(readdirSync(dir), ['journal.json']);
  assert.equal(statSync(journal.file).mode & 0o077, 0);
});

test('format 4 opens whole', (t) => assert.deepEqual(openJournal(stateDir(t, FORMAT_4)).contents, CONTENTS));

test('format 4 is written under the names that it was released with', async (t) => {
  const journal = openJournal(stateDir(t));
  await journal.update(() => CONTENTS);
  assert.deepEqual(JSON.parse(readFileSync(journal.file, 'utf8')), { ...JSON.parse(FORMAT_4), ...ADDED });
});

test('a reboot forgets the cgroups, but not the node’s size at the RM, or the marks on its Node', (t) => {
  assert.deepEqual(openJournal(stateDir(t, FORMAT_4, 'later')).contents, {
    ...NOTHING,
    node: CONTENTS.node,
    marked: CONTENTS.marked,
  });
});

test('the file goes once there is nothing to undo', async (t) => {
  const dir = stateDir(t, FORMAT_4);
  await openJournal(dir).update(() => NOTHING);
  assert.deepEqual(readdirSync(dir), []);
});

for (const [name, text, reason = /cannot be read/] of [
  ['empty', ''],
  ['cut short', FORMAT_4.slice(0, 200)],
  ['zeroed', '\0'.repeat(512)],
  ['not an object', 'null'],
  ['without its cgroups', JSON.stringify({ ...JSON.parse(FORMAT_4), cgroups: undefined })],
  ['with a quota as text', FORMAT_4.replace('50000', '"50000"')],
  ['with a path that leaves the hierarchy', FORMAT_4.replace('/hadoop-yarn', '/../etc')],
  ['with a CPU list that is none', FORMAT_4.replace('0-3,8', '3-0')],
  ['with an interface that has no number', FORMAT_4.replace('"index": 2', '"index": 0')],
  ['from a newer release', '{"version":5,"entries":[]}', /newer release/],
]) {
  test(`a file that is ${name} is refused, named and kept`, (t) => {
    const file = join(stateDir(t, text), 'journal.json');
    assert.throws(
      () => openJournal(join(file, '..')),
      ({ message }) => message.includes(file) && reason.test(message),
    );
    assert.equal(readFileSync(file, 'utf8'), text);
  });
}

// Each starts from a good journal, so that only the way it is kept can be the reason.
for (const [name, spoil, reason] of [
  [
    'a symlink',
    (file) => {
      renameSync(file, `${file}.real`);
      symlinkSync(`${file}.real`, file);
    },
    /ELOOP/,
  ],
  [
    'a FIFO',
    (file) => {
      rmSync(file);
      execFileSync('mkfifo', [file]);
    },
    /not a file/,
  ],
  ['too large', (file) => appendFileSync(file, Buffer.alloc(64 * 2 ** 20, ' ')), /64 MiB or less/],
  [
    'another user’s',
    (file, t) => {
      if (process.geteuid() === 0) chownSync(file, 4242, 4242);
      // Only root can give a file away.
      else t.mock.method(process, 'geteuid', () => lstatSync(file).uid + 1);
    },
    /belongs to the user \d+/,
  ],
]) {
  test(`a file that is ${name} is refused, named and kept`, (t) => {
    const file = join(stateDir(t, FORMAT_4), 'journal.json');
    spoil(file, t);
    const { ino } = lstatSync(file);
    assert.throws(
      () => openJournal(join(file, '..')),
      ({ message }) => message.includes(file) && reason.test(message),
    );
    assert.equal(lstatSync(file).ino, ino);
  });
}

test('a damaged journal is refused, or names no path outside a hierarchy and is written back the same', async (t) => {
  const dir = stateDir(t);
  const file = join(dir, 'journal.json');
  const texts = fc.oneof(damaged(fc.constant(FORMAT_4)), mangled(JSON.parse(FORMAT_4)).map(JSON.stringify));
  await check(
    fc.asyncProperty(texts, async (text) => {
      writeFileSync(file, text);
      let journal;
      try {
        journal = openJournal(dir);
      } catch ({ message }) {
        return assert.ok(message.includes(file), message);
      }
      assertFinite(journal.contents);
      JSON.stringify(journal.contents, (key, value) => {
        if (key === 'path') assert.match(value, /^(?!.*\/\.\.(\/|$))\//s);
        return value;
      });
      await journal.update(addPath('/more'));
      assert.deepEqual(openJournal(dir).contents, journal.contents);
    }),
    300,
  );
});

test('a failed write changes nothing, and the next one works', async (t) => {
  const dir = stateDir(t, FORMAT_4);
  const journal = openJournal(dir);
  // Unlike a permission, this stops root too.
  mkdirSync(`${journal.file}.new`);
  await assert.rejects(journal.update(addPath('/lost')), /cannot be written/);
  assert.deepEqual([journal.contents, readFileSync(journal.file, 'utf8')], [CONTENTS, FORMAT_4]);
  assert.match(journal.error, /journal\.json/);

  rmdirSync(`${journal.file}.new`);
  await journal.update(addPath('/kept'));
  assert.deepEqual(openJournal(dir).contents, { ...CONTENTS, ...addPath('/kept')(CONTENTS) });
  assert.equal(journal.error, null);
});

test('the draft that a crash left is neither read nor in the way', async (t) => {
  const dir = scratch(t, { 'journal.json.new': '{"version":1,' });
  await openJournal(dir).update(() => CONTENTS);
  assert.deepEqual([openJournal(dir).contents, readdirSync(dir)], [CONTENTS, ['journal.json']]);
});

test('concurrent updates all land in order, around one that throws', async (t) => {
  const dir = stateDir(t);
  const journal = openJournal(dir);
  const paths = Array.from({ length: 20 }, (_, index) => `/${index}`);
  const changes = paths.map(addPath).toSpliced(10, 0, () => assert.fail('a broken change'));
  const results = await Promise.allSettled(changes.map((change) => journal.update(change)));
  assert.deepEqual(
    results.flatMap(({ status }, index) => (status === 'rejected' ? index : [])),
    [10],
  );
  assert.deepEqual(
    openJournal(dir).contents.created.map(({ path }) => path),
    paths,
  );
});

test('an error lasts as long as the fault, even if the change that met it is no longer wanted', async (t) => {
  const dir = join(stateDir(t), 'state');
  const journal = openJournal(dir);
  writeFileSync(dir, '');
  await assert.rejects(journal.update(addPath('/a')), /cannot be written/);
  await assert.rejects(journal.retry(), /cannot be written/);
  assert.match(journal.error, /cannot be written/);
  rmSync(dir);
  await journal.retry();
  assert.deepEqual([journal.error, readdirSync(dir)], [null, []]);
});

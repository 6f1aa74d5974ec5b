import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { LogFile } from '../../../../dist/ledger/container-log/file.js';
import { until } from '../../../rigs/wait.js';
import { APPLICATION, ID, logScene } from './scene.js';

const isRoot = process.getuid() === 0;
const write = (places, text = 'text', hasEnding = false) => new LogFile(ID).write(places, text, hasEnding);
const descriptors = () => fs.readdirSync('/proc/self/fd').length;

/** Every entry with all that a write, a new owner or a new mode would change. */
function snapshot(dir) {
  return ['.', ...fs.readdirSync(dir, { recursive: true })].map((name) => {
    const { ino, mode, uid, size, mtimeNs } = fs.lstatSync(join(dir, name), { bigint: true });
    return [name, ino, mode, uid, size, mtimeNs].join();
  });
}

function replace(path, make) {
  fs.rmSync(path, { recursive: true });
  make(path);
}

test('the file is replaced in place, for the directory’s owner and group, whatever the umask', async (t) => {
  const { places, dir, log, read, names } = logScene(t);
  const umask = process.umask(0o077);
  t.after(() => process.umask(umask));
  if (isRoot) for (const path of [dir, dirname(dir)]) fs.chownSync(path, 4001, 4002);
  const file = new LogFile(ID);
  for (const text of ['a long first text', 'short', 'a longer one again']) {
    await file.write(places, text, false);
    assert.deepEqual([names(), read()], [['cotenant.log'], text]);
  }
  const [made, owner] = [fs.statSync(log), fs.statSync(dir)];
  assert.deepEqual([made.mode & 0o7777, made.uid, made.gid], [0o640, owner.uid, owner.gid]);
});

test('once rolling aggregation has deleted it, it is made again', async (t) => {
  const { places, log, read, names } = logScene(t);
  const file = new LogFile(ID);
  await file.write(places, 'first', false);
  fs.rmSync(log);
  await file.write(places, 'second', false);
  assert.deepEqual([names(), read()], [['cotenant.log'], 'second']);
});

test('each run of the daemon has a file of its own, up to a limit that leaves one for an eviction', async (t) => {
  const { places, read, names } = logScene(t);
  for (let run = 1; run <= 8; run++) await write(places, `run ${run}`);
  await assert.rejects(write(places), /every name for it is taken/);
  await write(places, 'evicted', true);
  await assert.rejects(write(places, 'evicted again', true), /every name for it is taken/);
  assert.deepEqual(
    [names().length, read(), read('cotenant.2.log'), read('cotenant.9.log')],
    [9, 'run 1', 'run 2', 'evicted'],
  );
});

const PLANTED = {
  'a link to a file': ({ secret, log }) => fs.symlinkSync(secret, log),
  'a link to nothing': ({ outside, log }) => fs.symlinkSync(join(outside, 'new'), log),
  'a hard link': ({ secret, log }) => fs.linkSync(secret, log),
  'a FIFO': ({ log }) => execFileSync('mkfifo', [log]),
  'a directory': ({ log }) => fs.mkdirSync(log),
  'a file of the job’s': ({ log }) => fs.writeFileSync(log, 'the job’s'),
  // It is the null device.
  ...(isRoot && { 'a device': ({ log }) => execFileSync('mknod', [log, 'c', '1', '3']) }),
};

for (const [name, plant] of Object.entries(PLANTED)) {
  for (const isLater of [false, true]) {
    test(`${name} ${isLater ? 'in place of the file' : 'that has the name'} is left alone`, async (t) => {
      const scene = logScene(t);
      const file = new LogFile(ID);
      if (isLater) await file.write(scene.places, 'first', false);
      fs.rmSync(scene.log, { force: true });
      plant(scene);
      const state = () => [snapshot(scene.outside), snapshot(scene.dir).find((one) => one.startsWith('cotenant.log'))];
      const before = state();
      await file.write(scene.places, 'text', false);
      assert.deepEqual([state(), scene.read('cotenant.2.log')], [before, 'text']);
    });
  }
}

for (const [name, move] of Object.entries({ linked: fs.linkSync, moved: fs.renameSync })) {
  test(`a file that the job has ${name} elsewhere is not written again`, async (t) => {
    const { places, log, outside } = logScene(t);
    const file = new LogFile(ID);
    await file.write(places, 'first', false);
    move(log, join(outside, 'taken'));
    await file.write(places, 'second', false);
    assert.equal(fs.readFileSync(join(outside, 'taken'), 'utf8'), 'first');
  });
}

const NO_DIRECTORY = /a link or a file stands in place/;
const linkTo = (target) => (path) => fs.symlinkSync(target, path);
const DIRECTORIES = {
  'the container’s directory is a link': [({ dir, outside }) => replace(dir, linkTo(outside)), NO_DIRECTORY],
  'the application’s is': [
    ({ dir, outside }) => replace(dirname(dir), linkTo(join(outside, APPLICATION))),
    NO_DIRECTORY,
  ],
  'the container’s is a FIFO': [({ dir }) => replace(dir, (path) => execFileSync('mkfifo', [path])), NO_DIRECTORY],
  'it is gone': [({ dir }) => fs.rmdirSync(dir), { code: 'ENOENT' }],
  'the log directory is a link that a job could have made': [
    ({ root, outside, places }) => {
      replace(root, linkTo(outside));
      places.trustedUids = [];
    },
    /a link that a job could have made/,
  ],
  'the log directory is a link to itself': [({ root }) => replace(root, linkTo(root)), /too many links/],
  'the NodeManager’s pid is now another process’s': [({ places }) => places.process.startTime--, { code: 'ESRCH' }],
  ...(isRoot && { 'it is another user’s': [({ dir }) => fs.chownSync(dir, 4001, 4001), /another owner/] }),
};

for (const [name, [spoil, error]] of Object.entries(DIRECTORIES)) {
  test(`nothing is written, or left open, if ${name}`, async (t) => {
    const scene = logScene(t);
    spoil(scene);
    const before = [snapshot(scene.outside), descriptors()];
    await assert.rejects(write(scene.places), error);
    assert.deepEqual([snapshot(scene.outside), descriptors()], before);
    if (fs.existsSync(scene.dir)) assert.equal(fs.existsSync(scene.log), false);
  });
}

test('an id is never taken for a path', async (t) => {
  const { places } = logScene(t);
  await assert.rejects(new LogFile(`${ID}/../../../outside`).write(places, 'text', true), /not a container’s/);
});

test('the operator’s links are followed, absolute or relative', async (t) => {
  const { top, places, read } = logScene(t);
  fs.mkdirSync(join(top, 'opt'), { mode: 0o755 });
  fs.symlinkSync('../opt/.././logs', join(top, 'opt/current'));
  fs.symlinkSync(join(top, 'opt'), join(top, 'hadoop'));
  await write({ ...places, dirs: [`/..${top}/hadoop/current/`] });
  assert.equal(read(), 'text');
});

test('where a job can write beside it, the operator’s link counts once it has stood for a while', async (t) => {
  const { top, places, root, read } = logScene(t);
  const link = join(top, 'link');
  fs.chmodSync(top, 0o777);
  fs.symlinkSync(root, link);
  const clock = t.mock.method(Date, 'now', () => fs.lstatSync(link).ctimeMs);
  await assert.rejects(write({ ...places, dirs: [link] }), /a job could have made/);
  clock.mock.mockImplementation(() => fs.lstatSync(link).ctimeMs + 60_000);
  await assert.rejects(write({ ...places, dirs: [link], trustedUids: [] }), /a job could have made/);
  await write({ ...places, dirs: [link] });
  assert.equal(read(), 'text');
});

test('of several log directories the first that works is taken, and kept', async (t) => {
  const { top, places, root, read } = logScene(t);
  const first = join(top, 'first', APPLICATION, ID);
  const several = { ...places, dirs: [join(top, 'first'), root] };
  const file = new LogFile(ID);
  await file.write(several, 'first', false);
  fs.mkdirSync(first, { recursive: true });
  await file.write(several, 'second', false);
  assert.deepEqual([read(), fs.readdirSync(first)], ['second', []]);
});

// It puts a link in place of each directory and of the file in turn, and a hard link in place of the file.
const RACER = `
  const fs = require('node:fs');
  const [application, dir, outside] = process.argv.slice(1);
  const log = dir + '/cotenant.log';
  const swaps = [
    [application, fs.symlinkSync, outside + '/${APPLICATION}'],
    [dir, fs.symlinkSync, outside],
    [log, fs.symlinkSync, outside + '/secret'],
    [log, fs.linkSync, outside + '/secret'],
  ];
  const attempt = (action) => { try { action(); } catch {} };
  for (;;) {
    for (const [path, link, target] of swaps) {
      attempt(() => fs.renameSync(path, path + '.real'));
      attempt(() => link(target, path));
      attempt(() => fs.unlinkSync(path));
      attempt(() => fs.renameSync(path + '.real', path));
    }
    for (const name of fs.readdirSync(dir)) if (Math.random() < 0.05) fs.unlinkSync(dir + '/' + name);
  }`;

test('a job that keeps swapping its directories and the file for links gets nothing written outside', async (t) => {
  const { places, dir, outside } = logScene(t);
  const before = snapshot(outside);
  const racer = spawn(process.execPath, ['-e', RACER, dirname(dir), dir, outside], { stdio: 'inherit' });
  const exited = once(racer, 'exit');
  const file = new LogFile(ID);
  const counts = { written: 0, refused: 0 };
  const tryMany = async () => {
    for (let round = 0; round < 100; round++) {
      await file.write(places, 'text', true).then(
        () => counts.written++,
        ({ message }) => NO_DIRECTORY.test(message) && counts.refused++,
      );
    }
    return counts.written >= 300 && counts.refused >= 30;
  };
  try {
    await until('the race to go both ways', tryMany);
  } finally {
    racer.kill('SIGKILL');
    await exited;
  }
  assert.deepEqual(snapshot(outside), before);
});

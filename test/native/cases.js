// For each export of the addons, a function that sets the scene and returns:
//   args      good arguments, from which calls.js makes the bad ones
//   failing   lists of arguments of the right types that must fail with an errno
//   hasActed  false after all of those, and true after the good call
//   verify    gets the good call's result
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  readlinkSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { constants as os } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { until } from '../rigs/wait.js';
import { PROJECT } from '../unit/scratch.js';

const CLOSED = 2 ** 31 - 1;
const EPOLLIN = 1;
const PROBE = join(PROJECT, 'build/Release/runqueue.bpf.o');
const CLASSIFIER = join(PROJECT, 'build/Release/egress.bpf.o');
const HUGE = 'x'.repeat(2 ** 20);
// Node has no datagram sockets of this family. For each line that it is sent, it prints what has arrived.
const RECEIVER = `
import select, socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1].replace('@', '\\0'))
for _ in sys.stdin: print(listener.recv(99).decode() if select.select([listener], [], [], 0)[0] else '', flush=True)`;

const kindOf = (fd) => readlinkSync(`/proc/self/fd/${fd}`);
const ended = (call) => until('the call to end', () => call.result() !== undefined).then(call.result);

/** A program of our own that answers each line. `ask` gives undefined once it is dead. */
async function startChild(program, args = []) {
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'], env: { PATH: process.env.PATH } });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.stdin.on('error', () => {});
  const ask = async () => {
    child.stdin.write('?\n');
    return (await lines.next()).value;
  };
  await ask();
  return { child, ask };
}

function systemCases(addon, dir) {
  let files = 0;
  const newFile = (text) => {
    const path = join(dir, `file-${files++}`);
    writeFileSync(path, text);
    return path;
  };
  const open = (text, flags = 'r') => openSync(newFile(text), flags);
  const readyEvents = (count) => {
    const [epoll, fds] = [addon.epollCreate(), Array.from({ length: count }, () => addon.eventFd())];
    for (const fd of fds) addon.eventFdWrite(fd);
    return {
      epoll,
      fds,
      watch: () => fds.map((fd) => addon.epollAdd(epoll, fd, EPOLLIN)),
      count: () => addon.epollWait(epoll, 0).length,
    };
  };
  const newFolder = (name) => {
    const [parent, path] = [openSync(dir), join(dir, name)];
    mkdirSync(path);
    const names = ['', '..', `${name}/`, `${name}\0`, 'absent', HUGE].map((bad) => [parent, Buffer.from(bad)]);
    return { path, args: [parent, Buffer.from(name)], failing: [...names, [CLOSED, Buffer.from(name)]] };
  };
  return {
    readText: () => ({
      args: [open('x'.repeat(8191))],
      failing: [[CLOSED], [open(HUGE)], [open('x'.repeat(8192))], [openSync(dir)]],
      verify: (text) => assert.equal(text, 'x'.repeat(8191)),
    }),
    eventFd: () => ({ verify: (fd) => assert.match(kindOf(fd), /eventfd/) }),
    eventFdWrite() {
      const fd = addon.eventFd();
      return { args: [fd], failing: [[CLOSED]], hasActed: () => addon.eventFdRead(fd) > 0 };
    },
    eventFdRead: () => ({ args: readyEvents(1).fds, failing: [[CLOSED]], verify: (count) => assert.equal(count, 1) }),
    epollCreate: () => ({ verify: (fd) => assert.match(kindOf(fd), /eventpoll/) }),
    epollAdd() {
      const { epoll, fds, count } = readyEvents(1);
      return {
        args: [epoll, ...fds, EPOLLIN],
        failing: [
          [epoll, CLOSED, EPOLLIN],
          [epoll, epoll, EPOLLIN],
        ],
        hasActed: count,
      };
    },
    epollRemove() {
      const { epoll, fds, watch, count } = readyEvents(1);
      watch();
      return { args: [epoll, ...fds], failing: [[CLOSED, ...fds]], hasActed: () => count() === 0 };
    },
    epollWait() {
      // More than its buffer holds.
      const { epoll, fds, watch } = readyEvents(40);
      watch();
      const first = fds.slice(0, 32).map((fd) => ({ fd, events: EPOLLIN }));
      return { args: [epoll, 0], failing: [[CLOSED, 0]], verify: (ready) => assert.deepEqual(ready, first) };
    },
    tryLock() {
      const fd = open('');
      const hasActed = () => readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8').includes('FLOCK');
      const verify = (isLocked) => assert.deepEqual([isLocked, addon.tryLock(openSync(kindOf(fd)))], [true, false]);
      return { args: [fd], failing: [[CLOSED]], hasActed, verify };
    },
    affinity() {
      const [, mask] = /^Cpus_allowed:\s*(\S+)/m.exec(readFileSync('/proc/self/status', 'utf8'));
      const verify = (bits) =>
        assert.equal(BigInt(`0x${bits.reverse().toString('hex')}`), BigInt(`0x${mask.replaceAll(',', '')}`));
      return { args: [process.pid], failing: [[CLOSED]], verify };
    },
    setTimeSlice: () => ({ args: [1000], verify: () => addon.setTimeSlice(CLOSED) }),
    ioPriority: () => ({
      args: [process.pid],
      failing: [[CLOSED]],
      verify: (priority) => assert.notEqual(priority >> 13, 3),
    }),
    async setIoPriority() {
      const { child } = await startChild('cat');
      const hasActed = () => execFileSync('ionice', ['--pid', String(child.pid)], { encoding: 'utf8' }) === 'idle\n';
      return {
        args: [child.pid, 3 << 13],
        failing: [
          [CLOSED, 0],
          [child.pid, 7 << 13],
        ],
        hasActed,
      };
    },
    pidFdOpen: () => ({
      args: [process.pid],
      failing: [[0], [CLOSED]],
      verify: (fd) => assert.match(kindOf(fd), /pidfd/),
    }),
    async pidFdSignal() {
      const { child, ask } = await startChild('cat');
      const [fd, exited] = [addon.pidFdOpen(child.pid), once(child, 'exit')];
      return {
        args: [fd, os.signals.SIGKILL],
        failing: [
          [CLOSED, 0],
          [open(''), 0],
          [fd, 1000],
        ],
        hasActed: async () => (await ask()) === undefined,
        verify: async () => assert.deepEqual(await exited, [null, 'SIGKILL']),
      };
    },
    cachedFile() {
      const path = newFile('abc');
      const verify = (file) =>
        assert.deepEqual(
          [file, addon.cachedFile(dir)],
          [{ device: statSync(path).dev, inode: statSync(path).ino, bytes: 3 }, undefined],
        );
      return { args: [path], failing: [[''], [HUGE], [`${path}\ud800`]], verify };
    },
    openDirectoryAt() {
      const { path, ...calls } = newFolder('kept');
      return { ...calls, verify: (fd) => assert.equal(kindOf(fd), path) };
    },
    removeDirectoryAt() {
      const { path, ...calls } = newFolder('gone');
      return { ...calls, hasActed: () => !existsSync(path) };
    },
    pageSize: () => ({ verify: (bytes) => assert.equal(bytes, Number(execFileSync('getconf', ['PAGESIZE']))) }),
    releaseUnusedPages() {
      const mappedKib = () => Number(/^RssFile:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
      const before = mappedKib();
      return { verify: () => assert.ok(mappedKib() < before) };
    },
    // The sanitizer has a malloc of its own, so the effect is tested in node/reload.
    setMallocThresholds: () => ({ args: [2 ** 20], verify: (result) => assert.equal(result, undefined) }),
    readFiles: () => ({
      args: [[newFile('a'), join(dir, 'absent'), dir, newFile(HUGE)].join('\n')],
      verify: async (texts) => assert.deepEqual(await texts, ['a', '', '', HUGE.slice(0, 4096)]),
    }),
    async sendDatagram() {
      const path = join(dir, 'socket');
      const [{ ask }, abstract] = await Promise.all(
        [path, `@${path}`].map((name) => startChild('python3', ['-c', RECEIVER, name])),
      );
      return {
        args: [path, 'READY=1'],
        failing: [
          ['', 'a'],
          [path, HUGE],
          ...[107, 108, 109, 2 ** 20].map((length) => [path.padEnd(length, 'x'), 'a']),
        ],
        hasActed: ask,
        async verify() {
          addon.sendDatagram(`\0${path}`, 'é');
          assert.equal(await abstract.ask(), 'é');
        },
      };
    },
    startWrite() {
      const path = newFile('');
      async function verify(call) {
        assert.deepEqual([await ended(call), readFileSync(path, 'utf8')], [0, 'max']);
        call.interrupt();
        assert.equal(await ended(addon.startWrite(open(''), 'a')), os.errno.EBADF);
        // It outlives its handle, and another is interrupted.
        execFileSync('mkfifo', [`${path}.pipe`]);
        const pipe = openSync(`${path}.pipe`, constants.O_RDWR);
        addon.startWrite(pipe, HUGE);
        const blocked = addon.startWrite(pipe, HUGE);
        globalThis.gc();
        await until('the interrupt', () => blocked.interrupt() ?? blocked.result() !== undefined);
      }
      return {
        args: [openSync(path, 'a'), 'max'],
        failing: [[CLOSED, 'a']],
        hasActed: () => statSync(path).size > 0,
        verify,
      };
    },
    async startMemoryRelease() {
      const { child, ask } = await startChild('cat');
      async function verify(call) {
        assert.ok([os.errno.EINVAL, os.errno.ENOSYS].includes(await ended(call)), 'a living process is refused');
        assert.equal(await ask(), '?');
      }
      return { args: [addon.pidFdOpen(child.pid)], failing: [[CLOSED]], verify };
    },
  };
}

/** It only asks, and only in the sandbox's own network namespace. */
function netlinkCases({ exchange }) {
  const [GET_LINK, NEW_LINK, ERROR, DONE] = [18, 16, 2, 3];
  const asking = (flags, index) =>
    Buffer.from(Uint32Array.of(32, (flags << 16) | GET_LINK, 0, 0, 0, index, 0, 0).buffer);
  function kindsIn(replies) {
    const kinds = [];
    for (let at = 0; at < replies.length; at += replies.readUInt32LE(at)) kinds.push(replies.readUInt16LE(at + 4));
    return kinds;
  }
  async function verify(pending) {
    const loopback = await pending;
    assert.deepEqual([kindsIn(loopback), loopback.includes('lo\0')], [[NEW_LINK, ERROR], true]);
    assert.equal((await exchange(asking(0x5, CLOSED))).readInt32LE(16), -os.errno.ENODEV);
    await assert.rejects(exchange(Buffer.alloc(2 ** 26)), { errno: -os.errno.EMSGSIZE });
    // Each has its own copy of the request, which is wiped before the threads have taken them all.
    const request = asking(0x301, 0);
    const dumps = Array.from({ length: 50 }, () => exchange(request));
    request.fill(0);
    globalThis.gc();
    for (const dump of await Promise.all(dumps)) assert.deepEqual([...new Set(kindsIn(dump))], [NEW_LINK, DONE]);
  }
  return { exchange: () => ({ args: [asking(0x5, 1)], verify }) };
}

function bpfCases({ BpfObject }) {
  const [key, value] = [new ArrayBuffer(8), Uint32Array.of(2).buffer];
  let self;
  const loaded = (caseFor) => () => {
    self?.close();
    self = new BpfObject();
    self.load(PROBE);
    return { self, ...caseFor() };
  };
  const fails = (action) => {
    try {
      action();
      return false;
    } catch {
      return true;
    }
  };
  const isEmpty = () => fails(() => self.remove('slots', key));
  return {
    'BpfObject.load'() {
      self = new BpfObject();
      const failing = [[''], [HUGE], [join(PROJECT, 'binding.gyp')], [join(PROJECT, 'build/Release/system.node')]];
      return { self, args: [PROBE], failing, hasActed: () => !fails(() => self.share('pods')) };
    },
    'BpfObject.attach': loaded(() => {
      assert.throws(() => new BpfObject().attach(), /Bad file/);
      // A classifier has no hook of its own, and a failure lets go of the object.
      const classifier = new BpfObject();
      classifier.load(CLASSIFIER);
      assert.throws(() => classifier.attach(), /eBPF attach/);
      assert.throws(() => classifier.programFd('cotenant_egress'), /No such file/);
      const counters = new Uint32Array(self.share('cpus'));
      return {
        hasActed: () => counters.some(Boolean),
        verify: () => until('the scheduler’s first event', () => counters.some(Boolean)),
      };
    }),
    'BpfObject.programFd'() {
      self?.close();
      self = new BpfObject();
      self.load(CLASSIFIER);
      const verify = (fd) => assert.match(kindOf(fd), /bpf-prog/);
      return { self, args: ['cotenant_egress'], failing: [[''], ['settings'], [HUGE]], verify };
    },
    'BpfObject.update': loaded(() => ({
      args: ['slots', key, value],
      failing: [
        ['none', key, value],
        [HUGE, key, value],
        ['wakeups', new ArrayBuffer(0), new ArrayBuffer(0)],
      ],
      hasActed: () => !isEmpty(),
    })),
    'BpfObject.lookup': loaded(() => {
      self.update('slots', key, value);
      return { args: ['slots', key], failing: [['none', key]], verify: (found) => assert.deepEqual(found, value) };
    }),
    'BpfObject.remove': loaded(() => {
      self.update('slots', key, value);
      // The good call would throw if a bad one had removed the key.
      return { args: ['slots', key], failing: [['none', key]], verify: () => assert.ok(isEmpty()) };
    }),
    'BpfObject.share': loaded(() => ({
      args: ['recalled'],
      failing: [['none'], ['slots'], ['wakeups']],
      verify(memory) {
        self.close();
        assert.equal(new Uint8Array(memory).fill(1).at(-1), 1);
      },
    })),
    'BpfObject.openRing': loaded(() => ({
      args: ['wakeups'],
      failing: [['none'], ['slots']],
      hasActed: () => !fails(() => self.drainRing()),
      verify: (fd) => assert.equal(self.openRing('wakeups'), fd),
    })),
    'BpfObject.drainRing': loaded(() => {
      assert.throws(() => self.drainRing(), /Bad file/);
      self.openRing('wakeups');
      return {};
    }),
    'BpfObject.close': loaded(() => {
      self.openRing('wakeups');
      return {
        hasActed: () => fails(() => self.drainRing()) && fails(() => self.share('pods')),
        verify: () => self.close(),
      };
    }),
  };
}

export const casesFor = (addon, dir) => ({ ...systemCases(addon, dir), ...netlinkCases(addon), ...bpfCases(addon) });

// The limits of docs/internals/limits.md. Those on the journal, Hadoop's folder, RPC frames and whole replies are tested with their readers.
import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { StoredHold } from '../../dist/ceilings/stored-hold.js';
import { readKubeletThresholds } from '../../dist/config/kubelet.js';
import { loadConfig } from '../../dist/config/load.js';
import { readWorkloads } from '../../dist/config/tide.js';
import { openStream } from '../../dist/http/lines.js';
import { tlsOptions } from '../../dist/http/tls.js';
import { StateFile } from '../../dist/journal/state-file.js';
import { readCredentials } from '../../dist/kube/client/credentials.js';
import { UsageError } from '../../dist/model/errors.js';
import { MIB } from '../../dist/model/units.js';
import { parsePins, readPins } from '../../dist/resources/cpuset/sensors/kubelet-pins.js';
import { lineOf, parseTrace } from '../../dist/trace/format.js';
import { readTrace } from '../../dist/trace/read.js';
import { MAIN } from '../rigs/cli.js';
import { FORMAT_1 } from '../rigs/traces.js';
import { loadDir, loadSite } from './config/hadoop/conf-files.js';
import { unlessHung } from './properties.js';
import { scratch } from './scratch.js';

const load = (path, settings = []) => unlessHung(() => loadConfig(path, settings, { env: {} }));
const many = (count, partOf, between = ', ') =>
  Array.from({ length: count }, (_, index) => partOf(index)).join(between);
const fail = (message) => assert.fail(message);

function throughKubeconfig(user) {
  return (path) => {
    const clusters = [{ name: 'k', cluster: { server: 'https://127.0.0.1:1' } }];
    const contexts = [{ name: 'c', context: { cluster: 'k', user: 'u' } }];
    writeFileSync(
      `${path}.kube`,
      JSON.stringify({ clusters, contexts, users: [{ name: 'u', user: { [user]: path } }] }),
    );
    return readCredentials(`${path}.kube`);
  };
}

/** Each reader throws, and has its file's name and its limit in MiB. */
const READERS = {
  'the configuration, at a reload,': [(path) => loadConfig(path, [], { env: {}, isReload: true }), 'config.yaml', 1],
  'kubelet’s configuration': [readKubeletThresholds, 'kubelet.yaml', 1],
  'kubelet’s CPU state': [readPins, 'cpu_manager_state', 4],
  'the tide’s file': [(path) => readWorkloads(path, []), 'workloads.yaml', 1],
  'a kubeconfig': [readCredentials, 'kubeconfig', 1],
  'a token': [throughKubeconfig('tokenFile'), 'token', 1],
  'a client’s key': [throughKubeconfig('client-key'), 'key', 1],
  'a TLS file': [(ca) => tlsOptions({ ca }), 'ca.pem', 1],
  'a site file': [(path) => fail(loadDir(join(path, '..')).problem), 'yarn-site.xml', 4],
  'a state file': [(path) => new StateFile(join(path, '..'), 'hold', StoredHold).read(fail, false), 'hold.json', 4],
  'a trace': [readTrace, 'trace.jsonl', 256],
};

for (const [name, [read, file, mebibytes]] of Object.entries(READERS)) {
  test(`${name} is refused by name if it is too large, a FIFO or endless`, async (t) => {
    const refuses = (make, reason) => {
      const path = join(scratch(t), file);
      make(path);
      return assert.rejects(async () => read(path), RegExp(`${file}.*(${reason})`));
    };
    await refuses((path) => {
      writeFileSync(path, '');
      truncateSync(path, mebibytes * MIB + 1);
    }, ` ${mebibytes} MiB`);
    await refuses((path) => execFileSync('mkfifo', [path]), 'not a (regular )?file');
    await refuses((path) => symlinkSync('/dev/zero', path), 'not a (regular )?file');
  });
}

test('a configuration of exactly 1 MiB is read', (t) => {
  const dir = scratch(t, { a: '\nmode: observe\n'.padStart(MIB, '#') });
  assert.equal(load(join(dir, 'a')).config.mode, 'observe');
});

test('a state file that is a FIFO is put aside', (t) => {
  const dir = scratch(t);
  execFileSync('mkfifo', [join(dir, 'hold.json')]);
  assert.equal(
    new StateFile(dir, 'hold', StoredHold).read(() => {}, true),
    undefined,
  );
  assert.ok(existsSync(join(dir, 'hold.json.bad')));
});

test('YAML with aliases that multiply is refused, in a file and in --set', (t) => {
  const yaml = `a0: &a0 x\n${many(9, (n) => `a${n + 1}: &a${n + 1} [${many(30, () => `*a${n}`)}]`, '\n')}`;
  assert.throws(() => load(join(scratch(t, { a: yaml }), 'a')), /alias count/);
  assert.throws(() => load('/dev/null', [`cpu=${yaml}`]), /alias count/);
});

test('an alias within its own anchor is an error', (t) => {
  for (const a of ['cpu: &a {floor: *a}', 'cpu: &a {<<: *a}', 'schedules: &a [*a]'])
    assert.throws(() => load(join(scratch(t, { a }), 'a')), UsageError, a);
});

test('a configuration that is endless is refused at a start, and /dev/null is read at a reload too', () => {
  assert.throws(() => load('/dev/zero'), /zero.*over 1 MiB/);
  assert.equal(loadConfig('/dev/null', ['mode=observe'], { env: {}, isReload: true }).config.mode, 'observe');
});

test('thousands of unknown keys, or one huge one, give a short error', (t) => {
  const dir = scratch(t, { many: many(3000, (n) => `k${n}: 1`, '\n'), huge: `? ${'k'.repeat(900_000)}\n: 1` });
  for (const name of ['many', 'huge']) {
    assert.throws(
      () => load(join(dir, name)),
      ({ message }) => message.includes('unknown key') && message.length < 4000,
    );
  }
});

test('more than 100 ResourceManagers are refused', (t) => {
  const ha = { 'yarn.resourcemanager.ha.enabled': true, 'yarn.resourcemanager.ha.rm-ids': many(101, (n) => `rm${n}`) };
  assert.match(loadSite(t, ha).problem, /at most 100 ids/);
});

test('a CPU state that is small but names billions of CPUs is refused', () => {
  const state = `{"policyName":"static","entries":{"a":{${many(100_000, (n) => `"c${n}":"0-65535"`)}}}}`;
  assert.throws(() => unlessHung(() => parsePins(state)), /names over 65536 CPUs/);
});

test('a trace with very many damaged lines is refused, and one that is nested too deeply loses that line', () => {
  const header = lineOf(readTrace(FORMAT_1).header);
  const event = (detail) => `{"type":"event","atMs":1,"event":{"type":"a","detail":${detail}}}\n`;
  assert.throws(() => parseTrace(header + 'x\n'.repeat(1001)), /over 1000 of its lines are damaged/);
  const deep = '['.repeat(100_000) + ']'.repeat(100_000);
  const { damaged, records } = parseTrace(header + [deep, '1'].map(event).join(''));
  assert.deepEqual([damaged, records.length], [[2], 1]);
});

async function serve(t, answer) {
  const server = createServer((socket) => socket.on('error', () => {}).once('data', () => answer(socket.resume())));
  t.after(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return new URL(`http://127.0.0.1:${server.address().port}`);
}

/** What a script prints, in a process with a heap of 64 MiB. `url` is in its scope. */
async function inSmallHeap(url, script) {
  const args = ['--max-old-space-size=64', '--input-type=module', '-e', `const url = '${url}'; ${script}`];
  const child = spawn(process.execPath, args, { cwd: join(MAIN, '..'), stdio: ['ignore', 'pipe', 'ignore'] });
  return (await text(child.stdout)).trim();
}

// Side by side, since some wait out a deadline.
describe('streams', { concurrency: true, timeout: 120_000 }, () => {
  test('the configuration may come through a slow pipe', () => {
    const script = '(sleep 0.5; echo "mode: observe") | "$0" "$1" config --json --config /dev/stdin';
    assert.equal(JSON.parse(execFileSync('sh', ['-c', script, process.execPath, MAIN])).mode, 'observe');
  });

  test('a pipe whose writer failed is not taken for an empty file', () => {
    const script = 'false | "$0" "$1" config --config /dev/stdin';
    const { status, stderr } = spawnSync('sh', ['-c', script, process.execPath, MAIN], { encoding: 'utf8' });
    assert.match(`${status} ${stderr}`, /^2 .*a pipe with nothing in it/);
  });

  test('a watch takes a line of 4 MiB, and not a byte more', async (t) => {
    const line = 'x'.repeat(4 * MIB);
    const url = await serve(t, (socket) => socket.end(`HTTP/1.1 200 OK\r\n\r\n${line}\n${line}x\n`));
    const lines = (await openStream(url, {}, 60_000)).lines[Symbol.asyncIterator]();
    assert.equal((await lines.next()).value.length, line.length);
    await assert.rejects(lines.next(), { code: 'TOO_LARGE', message: /a line is over 4 MiB/ });
  });

  test('a watch gives up on headers that drip', async (t) => {
    const url = await serve(t, (socket) => {
      const timer = setInterval(() => socket.write('a'), 100);
      socket.once('close', () => clearInterval(timer)).write('HTTP/1.1 200 OK\r\n');
    });
    // The client's clock runs five times as fast.
    const script = `const { setTimeout: real } = globalThis;
      globalThis.setTimeout = (action, ms) => real(action, ms / 5);
      const { openStream } = await import('./http/lines.js');
      await openStream(new URL(url), {}, 60000).catch(({ code }) => console.log(code));`;
    assert.equal(await inSmallHeap(url, script), 'ETIMEDOUT');
  });

  test('a reply in chunks of one byte takes little memory', async (t) => {
    const chunks = `${'1\r\nx\r\n'.repeat(MIB)}0\r\n\r\n`;
    const url = await serve(t, (socket) =>
      socket.end(`HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n${chunks}`),
    );
    const script = `const { send } = await import('./http/client.js');
      console.log((await send(new URL(url), { deadlineMs: 100000 })).body.length);`;
    assert.equal(await inSmallHeap(url, script), String(MIB));
  });

  test('a reply with a million faults takes little memory', async (t) => {
    const url = await serve(t, (socket) =>
      socket.end(`HTTP/1.1 200 OK\r\n\r\n{"containers":{"container":[${'0,'.repeat(MIB)}0]}}`),
    );
    const script = `const { HadoopRest } = await import('./yarn/client/rest.js');
      const { listContainers } = await import('./yarn/client/node-manager.js');
      const rest = new HadoopRest(url, { user: 'yarn' });
      const get = (path, shape) => rest.get(path, shape, { deadlineMs: 100000 });
      await listContainers({ get }).catch(({ code }) => console.log(code));`;
    assert.equal(await inSmallHeap(url, script), 'UNEXPECTED_REPLY');
  });
});

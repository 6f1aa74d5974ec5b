import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseKubeletFlags, readKubeletThresholds, thresholdsUnder } from '../../../dist/config/kubelet.js';
import { scratch } from '../scratch.js';

const DEFAULT = { bytes: 100 * 2 ** 20 };
const read = (t, text) => readKubeletThresholds(join(scratch(t, { k: `kind: KubeletConfiguration\n${text}` }), 'k'));

test('each signal for disk space has its own default, which naming another drops', (t) => {
  const under = (signal, ...args) => thresholdsUnder(parseKubeletFlags(args), signal);
  assert.deepEqual(
    [under('nodefs.available'), under('imagefs.available')],
    [[{ fraction: 0.1 }], [{ fraction: 0.15 }]],
  );
  const flags = ['--eviction-hard=nodefs.available<1Gi', '--eviction-soft=nodefs.available<20%,nodefs.inodesFree<9000'];
  assert.deepEqual(under('nodefs.available', ...flags), [{ bytes: 2 ** 30 }, { fraction: 0.2 }]);
  assert.deepEqual(
    [under('imagefs.available', ...flags), under('nodefs.inodesFree', ...flags)],
    [[], [{ bytes: 9000 }]],
  );
  const file = join(scratch(t, { k: 'kind: KubeletConfiguration\nevictionHard: {imagefs.available: lots}' }), 'k');
  assert.throws(() => under('imagefs.available', '--config', file), /imagefs.available is "lots"/);
});

test('kubelet’s thresholds are read with its own defaults', (t) => {
  assert.deepEqual(read(t, ''), [DEFAULT]);
  assert.deepEqual(read(t, 'evictionSoft: {memory.available: 10%}'), [DEFAULT, { fraction: 0.1 }]);
  assert.deepEqual(read(t, 'evictionHard: {memory.available: 1Gi}'), [{ bytes: 2 ** 30 }]);
  assert.deepEqual(read(t, 'evictionHard: {nodefs.available: 5%}'), []);
  assert.deepEqual(read(t, 'evictionHard: {nodefs.available: 5%}\nmergeDefaultEvictionSettings: true'), [DEFAULT]);
  assert.deepEqual(read(t, 'evictionHard: {memory.available: 100%}'), []);
});

test('a value that is no threshold is named', (t) => {
  assert.throws(() => read(t, 'evictionHard: {memory.available: lots}'), /memory.available is "lots"/);
  assert.throws(() => read(t, 'evictionHard: 5'), /evictionHard/);
});

test('drop-ins come after the file, in the order of their names, and flags come last', (t) => {
  const file = (text) => `kind: KubeletConfiguration\n${text}`;
  const dir = scratch(t, {
    k: file('evictionHard: {memory.available: 1Gi}\nevictionSoft: {memory.available: 5%}'),
    'd/10.conf': file('evictionHard: {memory.available: 2Gi}'),
    'd/20/a.conf': file('evictionHard: {memory.available: 3Gi}\nevictionSoft: null'),
    'd/30.conf': file('evictionHard: {nodefs.available: 5%}'),
    'd/40.yaml': 'not read',
  });
  const under = (...args) => thresholdsUnder(parseKubeletFlags(args));
  const files = ['-v', '2', '--fail-swap-on', '--config', join(dir, 'k'), `--config-dir=${join(dir, 'd')}`];
  assert.deepEqual(under(), [DEFAULT]);
  assert.deepEqual(under(...files), [{ bytes: 3 * 2 ** 30 }]);
  assert.deepEqual(under(...files, '--eviction-hard=nodefs.available<5%'), []);
  assert.deepEqual(
    under(...files, '--eviction_hard', 'nodefs.available<5%, memory.available<1%', '--eviction-hard=pid.available<9'),
    [{ fraction: 0.01 }],
  );
  assert.throws(() => under('--eviction-soft=memory.available<lots'), /--eviction-soft: memory.available is "lots"/);
});

test('only the usual file may be absent', (t) => {
  assert.deepEqual(readKubeletThresholds(join(scratch(t), 'var/lib/kubelet/config.yaml')), []);
  assert.throws(() => readKubeletThresholds(join(scratch(t), 'named.json')), /named.json: cannot be read: ENOENT/);
});

test('as for kubelet, the first document counts, the last of a repeated key wins, and yes is true', (t) => {
  const hard = (size) => `evictionHard:\n  memory.available: ${size}\n`;
  for (const text of [
    `port: 1\n${hard('3Gi')}port: 2\n`,
    `${hard('1Gi')}${hard('3Gi')}`,
    `${hard('1Gi')}  memory.available: 3Gi\n`,
    `${hard('3Gi')}---\n`,
    `${hard('3Gi')}---\nkind: KubeletConfiguration\n${hard('1Gi')}`,
  ])
    assert.deepEqual(read(t, text), [{ bytes: 3 * 2 ** 30 }], text);
  assert.deepEqual(read(t, `${hard('1Gi')}evictionHard: {nodefs.available: 5%}`), []);
  const merging = (word) => read(t, `evictionHard: {}\nmergeDefaultEvictionSettings: ${word}`);
  assert.deepEqual([merging('yes'), merging('Off')], [[DEFAULT], []]);
});

test('a threshold has kubelet’s spellings, and none of the daemon’s own', (t) => {
  const at = (text) => read(t, `evictionHard: {memory.available: "${text}"}`)[0];
  assert.deepEqual(['4000m', '1G', '.5%'].map(at), [{ bytes: 4 }, { bytes: 1e9 }, { fraction: 0.005 }]);
  for (const text of ['500MB', '2g', '101%', '%', '-1%']) assert.throws(() => at(text), /neither a size nor/, text);
});

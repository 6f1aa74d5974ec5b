import assert from 'node:assert/strict';
import { test } from 'node:test';
import { loadConfig, NO_FILE } from '../../../../dist/config/load.js';
import { networkSettings } from '../../../../dist/resources/network/settings.js';
import { judgeQdiscs } from '../../../../dist/resources/network/tc/classes.js';

const GOOD = { interface: 'eth0', bandwidth: '10Gbit' };
const load = (network) => loadConfig(NO_FILE, [`network=${JSON.stringify(network)}`], { env: {} });
const read = (network) => networkSettings(load(network).config.network);

test('the network is off until both keys are given, and rates are in bits', () => {
  assert.equal(read({}), undefined);
  assert.deepEqual(read(GOOD), { interface: 'eth0', bitsPerSecond: 1e10, floor: 0.05, dscp: null, cgroups: [] });
  const rates = ['200Mbit', '9.5gbit', '1500 kbit/s'].map((bandwidth) => read({ ...GOOD, bandwidth }).bitsPerSecond);
  assert.deepEqual(rates, [2e8, 9.5e9, 1.5e6]);
  assert.equal(read({ ...GOOD, dscp: 0 }).dscp, 0);
});

test('an interface or a bandwidth that is missing or unusable is refused by its key', () => {
  const unusable = {
    bandwidth: [undefined, '10Gi', '10GB', '10gbps', '10Gibit', '0Mbit', '999kbit', '-1Gbit'],
    interface: [undefined, 'eth0:1', '../eth0', '..', 'eth 0', 'sixteen-letters!'],
  };
  for (const [key, values] of Object.entries(unusable)) {
    for (const network of values.map((value) => ({ ...GOOD, [key]: value }))) {
      assert.throws(() => load(network), RegExp(`network\\.${key}: expected `), JSON.stringify(network));
    }
  }
  assert.deepEqual([load({}).warnings, load(GOOD).warnings], [[], []]);
});

test('any other bad network setting is refused by its key', () => {
  const bad = {
    bandwidth: [10_000],
    interface: ['', 0],
    floor: ['0%', '51%', 5],
    dscp: [-1, 64, 1.5, 'CS8'],
    cgroups: [
      '',
      ...['/', '//', '/.', 'hadoop', '/a/../b', '/kubepods', '/kubepods.slice/a', '/kubelet-kubepods.slice'].map(
        (p) => [p],
      ),
      Array.from({ length: 16 }, (_, at) => `/${at}`),
    ],
  };
  for (const [key, values] of Object.entries(bad)) {
    for (const value of values) {
      assert.throws(() => read({ ...GOOD, [key]: value }), new RegExp(`network\\.${key}: expected`), String(value));
    }
  }
});

test('the kernel’s default qdiscs are nobody’s, but a child of mq may be someone’s', () => {
  const mq = { kind: 'mq', handle: 0, parent: 0xffff_ffff };
  const child = { kind: 'fq_codel', handle: 0, parent: 1 };
  assert.deepEqual(judgeQdiscs([mq, child]), { isOurs: false, foreign: undefined });
  assert.equal(judgeQdiscs([mq, child, { kind: 'fq', handle: 0x8001_0000, parent: 2 }]).foreign, 'fq 8001:');
  assert.equal(judgeQdiscs([{ ...mq, kind: 'tbf', handle: 0xc07e_0000 }]).foreign, 'tbf c07e:');
});

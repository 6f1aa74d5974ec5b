// The files that an operator writes for the daemon.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import * as v from 'valibot';
import { stringify } from 'yaml';
import { readKubeletThresholds } from '../../../dist/config/kubelet.js';
import { loadConfig, NO_FILE } from '../../../dist/config/load.js';
import { PolicySpec } from '../../../dist/config/policy.js';
import { windowsOf } from '../../../dist/config/schedules.js';
import { decodeText } from '../../../dist/config/text-file.js';
import { readWorkloads } from '../../../dist/config/tide.js';
import { readCredentials } from '../../../dist/kube/client/credentials.js';
import { UsageError } from '../../../dist/model/errors.js';
import { networkSettings } from '../../../dist/resources/network/settings.js';
import { assertFinite, between, byName, check, chosenName, spoilt, unlessHung } from '../properties.js';
import { rewritable } from '../scratch.js';

test('a text reads the same as UTF-8 and as any UTF with a mark, with either line ending', () => {
  const forms = fc.constantFrom(
    (text) => Buffer.from(text),
    (text) => Buffer.from(`\uFEFF${text}`),
    (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
    (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  );
  const rows = fc.array(fc.string({ unit: 'grapheme' }));
  check(
    fc.property(rows, forms, fc.constantFrom('\n', '\r\n'), (all, save, end) =>
      assert.equal(decodeText(save(['#', ...all, ''].join(end))), ['#', ...all, ''].join('\n')),
    ),
  );
});

const NETWORK = { interface: 'eth0', bandwidth: '10Gbit', floor: '10%', dscp: 8, cgroups: ['/hdfs'] };
const CONFIG = {
  mode: 'observe',
  listen: '127.0.0.1:10190',
  cpu: { floor: '10%' },
  memory: { headroom: '1Gi' },
  cgroups: { yarn: '/hadoop-yarn' },
  yarn: { resourceManagers: ['http://127.0.0.1:8088'] },
  network: NETWORK,
  schedules: [{ name: 'day', start: '0 8 * * 1-5', for: '2h', timeZone: 'UTC', cpu: '20%' }],
};

function configOrNone(path) {
  try {
    return loadConfig(path, [], { env: {} }).config;
  } catch (error) {
    assert.ok(error instanceof UsageError && error.message.startsWith(path) && error.message.length < 20_000, error);
    return undefined;
  }
}

test('a damaged configuration is refused by name, or means the same when it is printed and read again', (t) => {
  const file = rewritable(t);
  assert.equal(configOrNone(file(stringify(CONFIG))).schedules.length, 1);
  check(
    fc.property(spoilt(CONFIG), (text) => {
      const config = configOrNone(file(text));
      assertFinite(config);
      if (config) assert.deepEqual(configOrNone(file(stringify(config))), config);
    }),
  );
});

test('an empty file is named as such', async (t) => {
  const path = rewritable(t)('');
  assert.deepEqual(loadConfig(path, [], { env: {} }).warnings, [`${path} is empty, so the mode is enforce`]);
  assert.throws(() => readKubeletThresholds(path), /is empty$/);
  assert.throws(() => readWorkloads(path, []), /is empty$/);
  await assert.rejects(readCredentials(path), /is empty$/);
});

test('no value in the configuration is a hang', (t) => {
  const file = rewritable(t);
  const longOnes = ['/', '1', '1,', 'a.', ' ', '['].map((piece) => `a${piece.repeat(400_000)}\n!`);
  for (const long of longOnes) {
    const fill = (_, value) => (typeof value === 'string' ? long : value);
    for (const [key, value] of Object.entries(CONFIG).filter(([name]) => name !== 'schedules')) {
      assert.equal(
        unlessHung(() => configOrNone(file(JSON.stringify({ [key]: value }, fill)))),
        undefined,
      );
    }
  }
});

test('the network’s keys mean what they say, and damaged ones are refused or safe for the kernel', (t) => {
  const file = rewritable(t);
  const read = (text) => networkSettings(configOrNone(file(text))?.network);
  const names = fc.stringMatching(/^[a-z][\w.-]{0,14}$/);
  const cgroups = fc.array(
    names.map((name) => `/a/${name}`),
    { maxLength: 15 },
  );
  check(
    fc.property(
      names,
      between(1, 1e7),
      between(1, 50),
      between(0, 63),
      cgroups,
      (name, megabits, floor, dscp, paths) => {
        const network = { interface: name, bandwidth: `${megabits}Mbit`, floor: `${floor}%`, dscp, cgroups: paths };
        const meant = { interface: name, bitsPerSecond: megabits * 1e6, floor: floor / 100, dscp, cgroups: paths };
        assert.deepEqual(read(stringify({ network })), meant);
      },
    ),
    50,
  );
  const nearLimits = fc.oneof(
    between(-9, 99).map((dscp) => ({ dscp })),
    between(0, 99).map((percent) => ({ floor: `${percent}%` })),
    between(0, 2000).map((rate) => ({ bandwidth: `${rate}kbit` })),
    between(1, 30).map((length) => ({ interface: 'e'.repeat(length) })),
  );
  const changed = nearLimits.map((change) => stringify({ network: { ...NETWORK, ...change } }));
  check(
    fc.property(fc.oneof(spoilt({ network: NETWORK }), changed), (text) => {
      const settings = read(text);
      if (!settings) return;
      const { interface: name, bitsPerSecond, floor, dscp, cgroups: paths } = settings;
      assert.ok(Buffer.byteLength(name) < 16 && !/[\s/:\0]/.test(name), name);
      assert.ok(bitsPerSecond >= 1e6 && bitsPerSecond <= 1e13 && floor > 0 && floor <= 0.5);
      assert.ok(dscp === null || (dscp & 63) === dscp);
      for (const path of paths) assert.match(path, /^\/[^\0\n]+$/);
    }),
    400,
  );
});

test('a schedule’s instant is read with any offset', () => {
  const minutes = between(29e6, 35e6);
  check(
    fc.property(
      minutes,
      between(-48, 56),
      between(1, 9999),
      fc.constantFrom('T', ' '),
      (minute, quarters, length, gap) => {
        const clock = (count) => new Date(count * 60_000).toISOString();
        const offset = `${quarters < 0 ? '-' : '+'}${clock(Math.abs(quarters) * 15).slice(11, 16)}`;
        const from =
          clock(minute + quarters * 15)
            .slice(0, 16)
            .replace('T', gap) + offset;
        const given = JSON.stringify([{ from, for: `${length}m`, cpu: '5%' }]);
        const [{ startMs, endMs }] = windowsOf(
          loadConfig(NO_FILE, [`schedules=${given}`], { env: {} }).config.schedules,
          0,
        );
        assert.deepEqual([startMs, endMs], [minute * 60_000, (minute + length) * 60_000]);
      },
    ),
    50,
  );
});

test('a policy’s selector keeps every label, whatever its name', () => {
  check(
    fc.property(byName(fc.string()), (matchLabels) =>
      assert.deepEqual(v.parse(PolicySpec, { nodeSelector: { matchLabels } }).nodeSelector, { matchLabels }),
    ),
  );
});

const WEB = { namespace: 'shop', name: 'web', hpa: 'web', replicas: 2, during: { day: 10 } };

test('the tide’s file comes back whole, or names each schedule that does not exist', (t) => {
  const file = rewritable(t);
  const entries = fc.array(fc.tuple(fc.constantFrom('Deployment', 'StatefulSet'), fc.nat(), byName(fc.nat())), {
    maxLength: 3,
  });
  check(
    fc.property(
      entries,
      fc.array(chosenName, { size: 'medium' }),
      fc.constantFrom(stringify, JSON.stringify),
      (all, known, print) => {
        const workloads = all.map(([kind, replicas, during], at) => ({
          ...WEB,
          name: `w${at}`,
          kind,
          replicas,
          during,
        }));
        const read = () =>
          readWorkloads(
            file(print({ workloads })),
            known.map((name) => ({ name })),
          );
        const unknown = all.flatMap(([, , during]) => Object.keys(during)).filter((name) => !known.includes(name));
        if (unknown.length === 0) assert.deepEqual(read(), workloads);
        for (const name of unknown) assert.throws(read, RegExp(`no schedule named ${name}$`, 'm'));
      },
    ),
    100,
  );
});

test('a damaged file of the tide is refused by name, or holds only counts and names that fit in a URL', (t) => {
  const file = rewritable(t);
  const read = (text) => readWorkloads(file(text), [{ name: 'day' }]);
  assert.throws(() => read(stringify({ workloads: [WEB, WEB] })), /workloads\.1: Deployment shop\/web is listed twice/);
  assert.throws(
    () => read(stringify({ workloads: [{ ...WEB, replicas: undefined }] })),
    /0\.replicas: expected a value, got nothing/,
  );
  assert.equal(read(stringify({ workloads: [{ ...WEB, replicas: '2' }] }))[0].replicas, 2);
  check(
    fc.property(spoilt({ workloads: [WEB] }), (text) => {
      let workloads = [];
      try {
        workloads = read(text);
      } catch (error) {
        assert.ok(error instanceof UsageError && error.message.startsWith(file(text)), error);
      }
      for (const { namespace, name, hpa = 'none', replicas, during } of workloads) {
        for (const part of [namespace, name, hpa]) assert.match(part, /^\w[\w.-]*$/);
        for (const count of [replicas, ...Object.values(during)]) assert.ok(Number.isSafeInteger(count) && count >= 0);
      }
    }),
    400,
  );
});

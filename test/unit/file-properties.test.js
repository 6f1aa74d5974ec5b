// The files that people write, and those that the daemon keeps.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import * as v from 'valibot';
import { stringify } from 'yaml';
import { Properties } from '../../dist/config/hadoop/properties.js';
import { SiteFiles } from '../../dist/config/hadoop/site-files.js';
import { readKubeletThresholds } from '../../dist/config/kubelet.js';
import { parsePins, readPins } from '../../dist/config/kubelet-pins.js';
import { loadConfig, NO_FILE } from '../../dist/config/load.js';
import { networkSettings } from '../../dist/config/network.js';
import { PolicySpec } from '../../dist/config/policy.js';
import { windowsOf } from '../../dist/config/schedules.js';
import { decodeText } from '../../dist/config/text-file.js';
import { readWorkloads } from '../../dist/config/tide.js';
import { readCredentials } from '../../dist/kube/credentials.js';
import { UsageError } from '../../dist/model/errors.js';
import { replay } from '../../dist/policy/replay.js';
import { StateFile } from '../../dist/state/state-file.js';
import { StoredClusterSize } from '../../dist/state/stored-cluster-size.js';
import { StoredHandover } from '../../dist/state/stored-handover.js';
import { StoredHold } from '../../dist/state/stored-hold.js';
import { lineOf, parseTrace } from '../../dist/state/trace-format.js';
import { describeReplay } from '../../dist/telemetry/replay-view.js';
import { pageOf } from '../../dist/telemetry/report/page.js';
import { FORMAT_1 } from '../rigs/traces.js';
import { loadDir, property, ref, site, siteOf } from './hadoop-conf-files.js';
import { assertFinite, check, damaged, mangled, stretched, unlessHung } from './properties.js';
import { scratch } from './scratch.js';

/** Returns a function that puts a text in one file, and gives its path. */
function rewritable(t, name = 'file') {
  const path = join(scratch(t), name);
  return (text) => {
    writeFileSync(path, text);
    return path;
  };
}
const spoilt = (data, print = stringify) =>
  fc.oneof(
    damaged(fc.constant(print(data))),
    mangled(data).map((one) => print(one)),
  );

test('a text reads the same in each of the UTFs, with either line ending', () => {
  const forms = fc.constantFrom(
    (text) => Buffer.from(text),
    (text) => Buffer.from(text, 'utf16le'),
    (text) => Buffer.from(text, 'utf16le').swap16(),
  );
  const rows = fc.array(fc.string({ unit: 'grapheme' }));
  check(
    fc.property(rows, forms, fc.constantFrom('', '\uFEFF'), fc.constantFrom('\n', '\r\n'), (all, save, mark, end) =>
      assert.equal(decodeText(save(mark + ['#', ...all, ''].join(end))), ['#', ...all, ''].join('\n')),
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

test('kubelet’s threshold may be any quantity, and a damaged file is named', (t) => {
  const file = rewritable(t);
  const dataOf = (amount) => ({ kind: 'KubeletConfiguration', evictionHard: { 'memory.available': amount } });
  const forms = fc.constantFrom(['$Mi', 2 ** 20], ['$e6', 1e6], ['+$k', 1e3], ['$.Ki', 1024], ['$000m', 1], ['$', 1]);
  check(
    fc.property(fc.nat(9999), forms, (count, [form, size]) => {
      const path = file(stringify(dataOf(form.replace('$', count))));
      assert.deepEqual(readKubeletThresholds(path), [{ bytes: count * size }]);
    }),
    50,
  );
  check(
    fc.property(spoilt(dataOf('500Mi')), (text) => {
      const path = file(text);
      let amounts = [];
      try {
        amounts = readKubeletThresholds(path);
      } catch ({ message }) {
        assert.ok(message.startsWith(path), message);
      }
      for (const { bytes, fraction } of amounts)
        assert.ok(Number.isFinite(bytes ?? fraction) && (bytes ?? fraction) >= 0);
    }),
  );
});

const between = (min, max) => fc.integer({ min, max });
// Names that an object has already.
const chosenName = fc.constantFrom('a', 'day', 'prototype', 'constructor', '__proto__', 'valueOf', '1');
const byName = (value) => fc.array(fc.tuple(chosenName, value), { maxLength: 3 }).map(Object.fromEntries);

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
  assert.throws(() => read(stringify({ workloads: [{ ...WEB, replicas: '2' }] })), /got the text "2", in quotes/);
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

test('kubelet’s CPU state gives every container’s CPUs, whatever its name, and a damaged one is named', (t) => {
  const stateOf = (entries) => ({ policyName: 'static', defaultCpuSet: '0', entries, checksum: 1 });
  assert.deepEqual(parsePins('{"policyName":"none","defaultCpuSet":""}').cpus, []);
  assert.throws(() => parsePins(JSON.stringify(stateOf({ a: { x: 'one' } }))), /not a list of CPUs/);
  const pods = fc.dictionary(fc.uuid(), byName(between(1, 400)), { maxKeys: 4 });
  check(
    fc.property(pods, (firsts) => {
      const text = JSON.stringify(stateOf(firsts), (key, cpu) =>
        key !== 'checksum' && typeof cpu === 'number' ? `${cpu}-${cpu + 1}` : cpu,
      );
      const named = Object.values(firsts)
        .flatMap(Object.values)
        .flatMap((cpu) => [cpu, cpu + 1]);
      const cpus = [...new Set(named)].sort((a, b) => a - b);
      assert.deepEqual(parsePins(text), { policy: 'static', cpus, podUids: Object.keys(firsts) });
    }),
  );
  const file = rewritable(t);
  check(
    fc.property(spoilt(stateOf({ pod: { web: '2-3,8' } }), JSON.stringify), (text) => {
      const path = file(text);
      let cpus = [];
      try {
        ({ cpus } = readPins(path));
      } catch ({ message }) {
        assert.ok(message.includes(path), message);
      }
      assert.ok(cpus.every((cpu, at) => Number.isInteger(cpu) && cpu > (cpus[at - 1] ?? -1)));
    }),
  );
});

const kubeconfigOf = (names, current) => ({
  'current-context': current,
  contexts: names.map((name) => ({ name, context: { cluster: name, user: name } })),
  clusters: names.map((name, index) => ({ name, cluster: { server: `https://127.0.0.1:${index + 1}` } })).reverse(),
  users: names.map((name, index) => ({ name, user: { token: `s3cret${index}` } })),
});

test('a kubeconfig gives the server and the token of its current context', async (t) => {
  const file = rewritable(t);
  const names = fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 4 });
  await check(
    fc.asyncProperty(names, fc.nat(), fc.constantFrom(stringify, JSON.stringify), async (all, pick, print) => {
      const index = pick % all.length;
      const { server, token } = await readCredentials(file(print(kubeconfigOf(all, all[index]))));
      assert.deepEqual([server, token], [`https://127.0.0.1:${index + 1}`, `s3cret${index}`]);
    }),
    50,
  );
});

test('a kubeconfig that was spoilt by pasting is refused with the cause', async (t) => {
  const [file, text] = [rewritable(t), stringify(kubeconfigOf(['a'], 'a'))];
  await assert.rejects(readCredentials(file(text.replace(': ', ':\u00a0'))), /:1: not valid YAML: .*no-break space/);
  await assert.rejects(readCredentials(file(text.replace('    context', '\tcontext'))), /not valid YAML: Tabs/);
  await assert.rejects(
    readCredentials(file(text.replace(': a', ': b'))),
    /no context with the name in current-context/,
  );
});

test('a damaged kubeconfig keeps TLS checked, or is refused without its secret', async (t) => {
  const file = rewritable(t);
  await check(
    fc.asyncProperty(spoilt(kubeconfigOf(['a'], 'a')), async (text) => {
      const path = file(text);
      await readCredentials(path).then(
        ({ server, tls }) => assert.ok(URL.canParse(server) && tls.rejectUnauthorized),
        ({ message }) => assert.ok(message.includes(path) && !message.includes('s3cret'), message),
      );
    }),
  );
});

test('a property’s value comes back however XML spells it', (t) => {
  const file = rewritable(t);
  const numeric = (radix, mark) => (text) =>
    [...text].map((one) => `&#${mark}${one.codePointAt(0).toString(radix)};`).join('');
  const spellings = fc.constantFrom(
    (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
    numeric(10, ''),
    numeric(16, 'x'),
    (text) => `<![CDATA[${text.replaceAll(']]>', ']]]]><![CDATA[>')}]]><!-- <value>no</value> -->`,
  );
  const piece = fc.string({ unit: fc.constantFrom(...'a <>&"é😀', ']]>', '&amp;', '<!--'), minLength: 1 });
  const pieces = fc.array(fc.tuple(piece, spellings), { minLength: 1, maxLength: 3 });
  check(
    fc.property(fc.array(fc.tuple(pieces, fc.boolean()), { maxLength: 4 }), (all) => {
      const body = all.map(([parts, isFinal], index) =>
        property(` p${index} `, parts.map(([text, spell]) => spell(text)).join(''), `<final>${isFinal}</final>`),
      );
      const path = file(site(body.join('')));
      assert.deepEqual(
        new SiteFiles(join(path, '..'), assert.fail).read('file'),
        all.map(([parts, isFinal], index) => ({
          name: `p${index}`,
          value: parts.map(([text]) => text).join(''),
          isFinal,
          origin: `${path}:${index + 2}`,
        })),
      );
    }),
  );
});

test('no run of characters in Hadoop’s files is a hang', (t) => {
  const file = rewritable(t, 'yarn-site.xml');
  const whole = `<!DOCTYPE c [<!ENTITY e "1">]><c a="b"><!--c-->${property('a', '&e;')}</c>`;
  for (const text of stretched(whole, 100_000)) {
    const { problem } = unlessHung(() => loadDir(join(file(text), '..')));
    if (problem) assert.match(problem, /^yarn-site\.xml:\d+: \S/);
  }
});

test('references expand as a plain recursion would, and loops end', () => {
  const values = fc.array(fc.array(fc.oneof(fc.nat(4), fc.constantFrom('x', ' ', '}', ':')), { maxLength: 3 }), {
    minLength: 5,
    maxLength: 5,
  });
  check(
    fc.property(values, fc.boolean(), (drawn, mayLoop) => {
      const all = drawn.map((parts, index) => parts.filter((part) => mayLoop || !(part <= index)));
      const textOf = (parts) => parts.map((part) => (typeof part === 'number' ? ref(`p${part}`) : part)).join('');
      const properties = new Properties(
        all.map((parts, index) => ({ name: `p${index}`, value: textOf(parts) })),
        {},
      );
      let steps = 0;
      const plain = (part) => (typeof part !== 'number' ? part : steps++ > 20 ? '' : all[part].map(plain).join(''));
      const meant = plain(0);
      if (steps <= 20) return assert.equal(properties.expand('p0').value, meant);
      // Hadoop leaves a value that refers to itself as it stands, and gives up after 20 steps.
      let value;
      try {
        ({ value } = properties.expand('p0'));
      } catch ({ message }) {
        return assert.match(message, /fewer than 20 references/);
      }
      assert.equal(value, textOf(all[0]));
    }),
    1000,
  );
});

test('any value of Hadoop’s gives usable settings, or is named with its line', (t) => {
  const file = rewritable(t, 'yarn-site.xml');
  const good = {
    'yarn.resourcemanager.webapp.address': `${ref('env.H:-127.0.0.1')}:8088`,
    'yarn.resourcemanager.admin.address': '[::1]:8033',
    'yarn.nodemanager.webapp.address': '0.0.0.0:8042',
    'yarn.nodemanager.resource.memory-mb': '8192',
    'yarn.scheduler.minimum-allocation-vcores': '0x2',
    'yarn.nodemanager.linux-container-executor.cgroups.hierarchy': '/yarn',
  };
  const changes = fc
    .constantFrom(...Object.keys(good))
    .chain((key) => fc.record({ [key]: damaged(fc.constant(good[key])) }));
  check(
    fc.property(changes, (change) => {
      const { problem, yarn, stated } = loadDir(join(file(siteOf({ ...good, ...change })), '..'));
      if (problem) return assert.match(problem, /^yarn-site\.xml:\d+/);
      assertFinite([yarn, stated]);
      assert.ok(yarn.resourceManagers.every((url) => URL.canParse(url)));
    }),
  );
});

const TRACE = parseTrace(readFileSync(FORMAT_1, 'utf8'));

test('a record comes back from its line, with maps, sets and infinities', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.double().map((number) => number + 0),
      fc.string({ unit: 'binary' }),
      fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
      fc.array(fc.tuple(fc.string(), tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
      tie('value').map((inner) => ({ inner })),
    ),
  }));
  check(
    fc.property(value, (detail) => {
      const record = { type: 'event', atMs: 1, event: { type: 'any', detail } };
      assert.deepEqual(parseTrace(lineOf(TRACE.header) + lineOf(record)).records, [record]);
    }),
  );
});

// One of each kind, and the steps that carry a context or a checkpoint.
const kindOf = ({ type, resource, event, context }) => [type, resource, event?.type, event?.resource, !context].join();
const KINDS = [...new Map(TRACE.records.toReversed().map((record) => [kindOf(record), record])).values()].sort(
  (a, b) => TRACE.records.indexOf(a) - TRACE.records.indexOf(b),
);
test('an event whose verdicts are no verdicts is a damaged line', () => {
  const event = { type: 'event', atMs: 1, event: { type: 'pressure_started', verdicts: [null] } };
  assert.deepEqual(parseTrace(lineOf(TRACE.header) + lineOf(event)).damaged, [2]);
});

const spoiltTraces = fc
  .nat(KINDS.length - 1)
  .chain((at) =>
    spoilt(JSON.parse(lineOf(KINDS[at])), JSON.stringify).map(
      (line) => lineOf(TRACE.header) + KINDS.map(lineOf).with(at, `${line}\n`).join(''),
    ),
  );

test('a damaged line of a trace loses only itself, and the rest is replayed', () => {
  check(
    fc.property(spoiltTraces, (text) => {
      const trace = parseTrace(text);
      assert.ok(trace.records.length >= KINDS.length - 1);
      const result = replay(trace);
      assert.equal(result.steps + result.skippedSteps, trace.records.filter(({ type }) => type === 'step').length);
      assert.ok(describeReplay(result, trace.header, false).length > 0);
    }),
    300,
  );
});

test('a report is made of a trace with a damaged line', () => {
  check(fc.property(spoiltTraces, (text) => assert.match(pageOf({ ...parseTrace(text), file: 'a' }), /<title>/)));
});

test('a stored deadline that would never pass is reported', (t) => {
  const dir = scratch(t, { 'a.json': '{"version":1,"data":{"mode":"observe","insteadOf":"enforce","untilMs":1e999}}' });
  assert.throws(() => new StateFile(dir, 'a', StoredHandover).read(assert.fail, false), /untilMs is out of range/);
});

const share = fc.double({ min: 0, max: 1, noNaN: true });
const mode = fc.constantFrom('observe', 'throttle', 'enforce');
const untilMs = fc.nat(2 ** 31);
for (const [name, shape, fields] of [
  ['hold', StoredHold, { cpu: share, memory: share, untilMs }],
  ['handed-over mode', StoredHandover, { mode, insteadOf: mode, untilMs }],
  ['cluster size', StoredClusterSize, { nodes: fc.integer({ min: 1 }) }],
]) {
  test(`a stored ${name} comes back, and a damaged one is whole or reported`, async (t) => {
    const dir = scratch(t);
    const file = new StateFile(dir, 'state', shape);
    const records = fc.record(fields, { noNullPrototype: true });
    await check(
      fc.asyncProperty(records, async (data) => {
        await file.write(data);
        assert.deepEqual(file.read(assert.fail, false), data);
      }),
      10,
    );
    check(
      fc.property(
        records.chain((data) => spoilt({ version: 1, data }, JSON.stringify)),
        (text) => {
          writeFileSync(join(dir, 'state.json'), text);
          const warnings = [];
          const data = file.read((warning) => warnings.push(warning), false);
          assert.equal(warnings.length, data ? 0 : 1);
          assertFinite(data);
        },
      ),
    );
  });
}

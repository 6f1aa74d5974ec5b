import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { loadConfig } from '../../../dist/config/load.js';
import { knownKeys } from '../../../dist/config/schema.js';
import { UsageError } from '../../../dist/model/errors.js';
import { CPU } from '../../../dist/resources/cpu/driver.js';
import { syncSettings } from '../../../dist/yarn/capacity/settings.js';
import { scratch } from '../scratch.js';

/** Always with a file, so that the machine's own is never read. */
function load(t, text, settings = []) {
  const file = join(scratch(t, { 'c.yaml': text }), 'c.yaml');
  return { file, ...loadConfig(file, settings, { env: {} }) };
}

function problemsOf(t, text, settings) {
  try {
    load(t, text, settings);
  } catch (error) {
    assert.ok(error instanceof UsageError, error);
    return error.message.replace(/^\/.*\/(?=c\.yaml)/gm, '');
  }
  assert.fail('it was accepted');
}

test('the defaults', (t) => {
  const { config, sources, warnings } = load(t, '# nothing yet\n');
  assert.deepEqual([config.mode, config.listen, config.stateDir], ['enforce', '127.0.0.1:10190', '/var/lib/cotenant']);
  assert.deepEqual([CPU.settings(config).prevent, CPU.settings(config).floor], [true, 0.03]);
  assert.deepEqual([config.cgroups, config.yarn.resourceManagers, config.yarn.adoptFromPod], [{}, [], false]);
  assert.deepEqual([...new Set(Object.values(sources)), ...warnings], ['default']);
});

test('every key of the public surface is accepted', (t) => {
  const { config, warnings } = load(
    t,
    `mode: enforce
listen: 127.0.0.1:10190
stateDir: /var/lib/cotenant
cgroups: { pods: /kubepods.slice/, yarn: /hadoop-yarn }
cpu: { prevent: true }
yarn:
  confDir: /etc/hadoop/conf
  resourceManagers: [http://rm1:8088, http://rm2:8088]
  nodeManager: http://127.0.0.1:8042
  capacity: { vcores: 32, memory: 128Gi }
kubernetes: { kubeconfig: /etc/cotenant/kubeconfig, nodeName: worker-1 }
network: { interface: eth0, bandwidth: 10Gbit }
`,
  );
  assert.equal(config.cgroups.pods, '/kubepods.slice');
  assert.deepEqual(syncSettings(config).capacity, { vcores: 32, memoryMb: 131_072 });
  assert.deepEqual(config.network, { interface: 'eth0', bandwidth: '10Gbit' });
  assert.doesNotMatch(warnings.join('\n'), /network/);
});

test('the last --set wins over the file, which wins over the default, key by key', (t) => {
  const text = 'mode: throttle\ncpu:\n  floor: 10%\n  prevent: false\n';
  const { config, sources, file } = load(t, text, ['cpu.floor=20%', 'cpu={floor: 30%}']);
  assert.deepEqual([config.mode, config.cpu.floor, config.cpu.prevent], ['throttle', '30%', false]);
  assert.deepEqual(
    ['mode', 'cpu.floor', 'cpu.prevent', 'listen'].map((key) => sources[key]),
    [`${file}:1`, '--set', `${file}:4`, 'default'],
  );
});

for (const reset of ['cpu.floor=null', 'cpu=null']) {
  test(`--set ${reset} returns to the default, and the source says so`, (t) => {
    const { config, sources } = load(t, 'cpu: { floor: 10% }', [reset]);
    assert.deepEqual([config.cpu.floor, sources['cpu.floor']], ['3%', 'default']);
  });
}

test('a mode left empty draws a warning', (t) => {
  assert.match(load(t, 'mode:\n').warnings.join(), /c\.yaml:1: mode has no value, so it is enforce/);
});

for (const [key, text, value] of [
  ['listen', '[::1]:80', '[::1]:80'],
  ['listen', ':80', ':80'],
  ['stateDir', '/a=b #c', '/a=b #c'],
  ['stateDir', '"/a"', '/a'],
  ['cpu.prevent', 'false', false],
  ['yarn.capacity.vcores', '8', 8],
  ['yarn.resourceManagers', '[http://b:1,http://c:1]', ['http://b:1', 'http://c:1']],
]) {
  test(`--set ${key}=${text}`, (t) => {
    const { config } = load(t, 'yarn: { resourceManagers: [http://a:1] }', [`${key}=${text}`]);
    assert.deepEqual(
      key.split('.').reduce((section, name) => section[name], config),
      value,
    );
  });
}

const SAMPLE = { mode: 'observe', stateDir: '/var/café', cpu: { prevent: false } };
const YAML = stringify(SAMPLE);
for (const [name, bytes] of Object.entries({
  JSON: JSON.stringify(SAMPLE),
  'JSON indented with tabs': JSON.stringify(SAMPLE, null, '\t'),
  'a document marker': `---\n${YAML}`,
  'a byte order mark and CRLF': `\ufeff${YAML.replaceAll('\n', '\r\n')}`,
  'UTF-16LE': Buffer.from(`\ufeff${YAML}`, 'utf16le'),
  'UTF-16BE': Buffer.from(`\ufeff${YAML}`, 'utf16le').swap16(),
})) {
  test(`reads a file with ${name}`, (t) => {
    const { mode, stateDir, cpu } = load(t, bytes).config;
    assert.deepEqual({ mode, stateDir, cpu: { prevent: cpu.prevent } }, SAMPLE);
  });
}

for (const [text, expected] of [
  [Buffer.from(YAML, 'latin1'), /^c\.yaml: .*cannot be read as UTF-8; save the file as UTF-8$/],
  [Buffer.from('mode: observe', 'utf16le'), /^c\.yaml: .*cannot be read as UTF-8; save the file as UTF-8$/],
  ['\nmode: watch', /^c\.yaml:2: mode: expected one of observe, throttle, enforce, got "watch"$/],
  ['cpu:\n  prevnt: false', /^c\.yaml:2: cpu\.prevnt: unknown key; the nearest is cpu\.prevent$/],
  ['{\n"cpu": {\n"flor": "5%"}}', /^c\.yaml:3: cpu\.flor: .* cpu\.floor$/],
  ['cpu:\nprevent: false', /^c\.yaml:2: prevent: .* cpu\.prevent$/],
  ['state_dir: /a', /nearest is stateDir$/],
  ['yarn: { rm: x }', /nearest is yarn\.\w+$/],
  ['cpu.prevent: false', /^c\.yaml:1: cpu\.prevent: .*nested/],
  ['__proto__: { mode: observe }', /__proto__: unknown key/],
  ['cpu: { prevent: never }', /cpu\.prevent: expected true or false, got "never"/],
  ['cpu: { floor: 5 }', /cpu\.floor: expected a percentage .*, got 5; write 5%$/],
  ['cpu: { floor: 0% }', /cpu\.floor: expected a percentage from 1%/],
  ['\ncpu:\n  <<: { floor: 101% }', /^c\.yaml:2: cpu\.floor: expected/],
  ['cpu: []', /cpu: expected a section of keys, got a list/],
  ['mode: {{ mode }}', /^c\.yaml:1: mode: expected/],
  ['listen: 10190', /listen: expected HOST:PORT/],
  ['listen: a:65536', /listen: expected HOST:PORT/],
  ['stateDir: ~/state', /stateDir: expected an absolute path/],
  ['cgroups: { yarn: // }', /cgroups\.yarn: expected a cgroup other than the root/],
  ['cgroups: { yarn: /a/.. }', /cgroups\.yarn: expected a cgroup path/],
  ['cgroups: { yarn: /sys/fs/cgroup/cpu }', /cgroups\.yarn: expected a cgroup other than the root/],
  ['yarn: { capacity: { memory: 8192 } }', /yarn\.capacity\.memory: expected .*bare number is bytes/],
  ['yarn: { capacity: { vcores: 1.5 } }', /yarn\.capacity\.vcores: expected a whole number/],
  ['yarn:\n  resourceManagers:\n  - http://a:1\n  - b', /^c\.yaml:4: yarn\.resourceManagers: expected a URL/],
  ['yarn: { resourceManagers: { a: 1 } }', /yarn\.resourceManagers: expected a URL .*, got a section/],
  ['mode:observe', /^c\.yaml:1: expected keys and values/],
  ['cpu:\n\tprevent: false', /^c\.yaml:2: not valid YAML: Tabs/],
  ['mode: observe\nmode: enforce', /^c\.yaml:2: .*mode is given twice/],
  ['mode: observe\n---\nmode: enforce', /^c\.yaml:2: .*second document/],
  ['mode:\u00a0observe\nlisten: a:1', /^c\.yaml:1: .*no-break space/],
  ['listen: [::1]:10190', /^c\.yaml:1: .*needs quotes/],
  ['// ours\n{"mode": "observe"}', /^c\.yaml:1: .*comment starts with #/],
  ['```yaml\nmode: observe\n```', /^c\.yaml:1: .*remove the ```/],
  ['mode: *missing', /^c\.yaml.*not valid YAML/],
]) {
  test(`refuses ${JSON.stringify(text)}`, (t) => assert.match(problemsOf(t, text), expected));
}

for (const [setting, expected] of [
  ['mode', /expected key\.path=value/],
  ['mode=', /mode: expected a value/],
  ['mode=#', /mode: expected one of/],
  ['listen=0.0.0.0:', /listen: expected HOST:PORT/],
  ['cpu.flor=5%', /^--set: cpu\.flor: .* cpu\.floor$/],
  ['yarn.resourceManagers=[http://a:1', /yarn\.resourceManagers: not a valid YAML value/],
]) {
  test(`refuses --set ${setting}`, (t) => assert.match(problemsOf(t, 'mode: observe', [setting]), expected));
}

test('lists every problem at once', (t) => {
  const origins = problemsOf(t, 'mode: a\nlistn: b', ['stateDir=c']).match(/^\S+/gm);
  assert.deepEqual(origins.sort(), ['--set:', 'c.yaml:1:', 'c.yaml:2:']);
});

test('never repeats a password', (t) => {
  for (const password of ['secret', 'sec/ret', 'sec@ret']) {
    assert.match(problemsOf(t, '', [`yarn.nodeManager=http://me:${password}@nm:1`]), /got "http:\/\/…@nm:1"$/);
  }
});

test('a doubled letter in any key leads back to that key', (t) => {
  for (const key of knownKeys()) {
    assert.ok(problemsOf(t, '', [`${key}${key.at(-1)}=1`]).endsWith(`the nearest is ${key}`), key);
  }
});

test('any value for any key is accepted, or refused with its origin', (t) => {
  const { file } = load(t, '');
  const values = fc.oneof(fc.string(), fc.json({ maxDepth: 2 }));
  fc.assert(
    fc.property(fc.constantFrom(...knownKeys()), values, (key, value) => {
      try {
        loadConfig(file, [`${key}=${value}`], { env: {} });
      } catch (error) {
        assert.ok(error instanceof UsageError, error);
        assert.match(error.message, /^--set: /);
      }
    }),
    { numRuns: 500 },
  );
});

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import * as v from 'valibot';
import { parseAllDocuments, stringify } from 'yaml';
import { loadConfig, NO_FILE } from '../../../dist/config/load.js';
import { PolicySpec } from '../../../dist/config/policy.js';
import { TIME_ZONE } from '../../../dist/config/values/time-zone.js';
import { rewritable, scratch } from '../scratch.js';
import { fileWith, REFUSALS, SPELLINGS } from './spellings.js';

const load = (file, settings = []) => loadConfig(file, settings, { env: {} }).config;
const at = (config, key) => key.split('.').reduce((section, name) => section[name], config);

for (const [key, plain, ...spellings] of SPELLINGS) {
  test(`${key} is ${plain} for ${spellings.join(' | ')}`, (t) => {
    const file = rewritable(t);
    for (const written of spellings) {
      const config = load(file(fileWith(key, written)));
      assert.deepEqual(at(config, key), plain, written);
      assert.deepEqual(load(file(stringify(config))), config);
      assert.deepEqual(load(file(stringify(config)), [`${key}=null`, `${key}=${written}`]), config);
    }
  });
}

for (const [key, written, ending] of REFUSALS) {
  test(`${key}: ${written} is refused`, (t) => {
    assert.throws(
      () => load(rewritable(t)(fileWith(key, written))),
      ({ message }) => message.includes(`: ${key}: expected `) && message.endsWith(ending),
    );
  });
}

const DAY = { start: '0 8 * * *', for: '1w', cpu: '20%' };
const zoneOf = (timeZone) =>
  load(NO_FILE, [`schedules=${JSON.stringify([{ ...DAY, timeZone }])}`]).schedules[0].timeZone;

test('a time zone is a place, or an abbreviation with one meaning', () => {
  const zones = ['asia/shanghai', 'utc', 'Asia/Kolkata', 'CET'];
  assert.deepEqual(zones.map(zoneOf), ['Asia/Shanghai', 'UTC', 'Asia/Kolkata', 'CET']);
  assert.throws(() => zoneOf('cst'), /CST is ambiguous, so write Asia\/Shanghai or America\/Chicago/);
  assert.throws(() => zoneOf('BST'), /Europe\/London or Asia\/Dhaka$/);
  assert.throws(() => zoneOf('UTC+8'), /write Etc\/GMT-8 for 8 h ahead of UTC$/);
  for (const abbreviation of TIME_ZONE.json.not.enum)
    for (const place of TIME_ZONE.read(abbreviation).text.match(/\w+\/\S+/g)) assert.equal(zoneOf(place), place);
});

test('a date is read with its year first, and any usual offset', () => {
  const fromOf = (from) => load(NO_FILE, [`schedules=[{ from: "${from}", for: 1h, cpu: 5% }]`]).schedules[0].from;
  for (const from of ['2027-11-03 08:00 +0800', '2027/11/03t08:00+08'])
    assert.equal(fromOf(from), '2027-11-03T08:00+08:00');
  assert.equal(fromOf('2027-11-03 08:00:00 UTC'), '2027-11-03T08:00:00Z');
  for (const from of ['03/11/2027 08:00Z', '2027-11-03', '2027-11-03 08:00 CST', '2027-11-03T08:00+99'])
    assert.throws(() => fromOf(from), /from: expected a date and time/, from);
});

test('a policy has the file’s spellings, and its CRD lets the same times and zones through', () => {
  const written = { mode: 'Throttle', cgroupPath: '/sys/fs/cgroup/yarn', schedules: [{ ...DAY, timeZone: 'UTC' }] };
  const { mode, cgroupPath, schedules } = v.parse(PolicySpec, written);
  assert.deepEqual([mode, cgroupPath, schedules[0].for], ['throttle', '/yarn', '7d']);

  const [crd] = parseAllDocuments(
    readFileSync(new URL('../../../deploy/kubernetes/crds.yaml', import.meta.url), 'utf8'),
  );
  const { spec } = crd.toJS().spec.versions[0].schema.openAPIV3Schema.properties;
  const { drain, timeZone } = spec.properties.schedules.items.properties;
  const times = SPELLINGS.filter(([key]) => key.startsWith('eviction.')).flatMap(([, ...forms]) => forms);
  for (const time of times) assert.match(time.replaceAll('"', ''), RegExp(drain.pattern.replace('(?i)', ''), 'i'));
  assert.deepEqual(timeZone['x-kubernetes-validations'][0].rule.match(/[A-Z]{3}/g), TIME_ZONE.json.not.enum);
});

test('a mounted path in Hadoop’s own file is refused, since Hadoop means another cgroup by it', (t) => {
  const name = 'yarn.nodemanager.linux-container-executor.cgroups.hierarchy';
  const site = `<configuration><property><name>${name}</name><value>/sys/fs/cgroup/cpu/yarn</value></property></configuration>`;
  const dir = scratch(t, { 'yarn-site.xml': site });
  assert.throws(() => load(NO_FILE, [`yarn.confDir=${dir}`]), /cgroups\.yarn: expected .*or set cgroups\.yarn$/);
});

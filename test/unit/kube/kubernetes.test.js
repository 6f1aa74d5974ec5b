// What is made of Kubernetes' objects. test/kube has the same against a real server.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseAllDocuments } from 'yaml';
import { allocationToReport, updatePool } from '../../../dist/ceilings/policy/batch.js';
import { PolicySpec } from '../../../dist/config/policy.js';
import { readCredentials } from '../../../dist/kube/client/credentials.js';
import { evictsForMemory } from '../../../dist/kube/koordinator/policy/koordlet.js';
import { patchFor } from '../../../dist/kube/report/node-metadata.js';
import { keepPod } from '../../../dist/kube/watch/pods.js';
import { parseQuantity } from '../../../dist/model/quantity.js';
import { matches, parseSelector } from '../../../dist/model/selector.js';
import { takeTurn } from '../../../dist/model/timing/pacing.js';
import { plannedAllocation } from '../../../dist/yarn/capacity/policy/planned-memory.js';
import { scratch } from '../scratch.js';

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const ALLOCATIONS = 'node.koordinator.sh/thirdPartyAllocations';

test('quantities', () => {
  const values = {
    '4k': 4000,
    '1500m': 1.5,
    '1.5Gi': 1.5 * GIB,
    '12e3': 12_000,
    '1E': 1e18,
    '1E3': 1000,
    '+.5': 0.5,
    '5.': 5,
    '100n': 1e-7,
  };
  for (const [text, value] of Object.entries(values)) assert.equal(parseQuantity(text), value, text);
  for (const text of ['', 'Gi', '1K', '1gi', '1 Gi', '1e', '1e3Ki', '0x10', '1e999', '.'])
    assert.equal(parseQuantity(text), Number.NaN, text);
  fc.assert(
    fc.property(fc.nat(1e6), (n) => {
      assert.deepEqual([`${n}000m`, `${n}k`, `${n}Ki`, `${n}e3`].map(parseQuantity), [n, n * 1000, n * 1024, n * 1000]);
    }),
  );
});

test('selectors as kubectl takes them', () => {
  const labels = { team: 'ml', 'example.com/tier': 'b' };
  const verdicts = {
    'team=ml': true,
    'team == ml, !gpu': true,
    'team!=ml': false,
    'gpu!=a': true,
    'example.com/tier in (a, b),team': true,
    'team notin (ml)': false,
    constructor: false,
  };
  for (const [text, verdict] of Object.entries(verdicts))
    assert.equal(matches(parseSelector(text), labels), verdict, text);
  for (const text of ['', 'a=b,', '!a=b', 'a in b', 'a in ()', 'a: b'])
    assert.equal(parseSelector(text), undefined, text);
});

test('a pod’s request is counted as the scheduler counts it', () => {
  const asks = (cpu, restartPolicy) => ({ resources: { requests: { cpu } }, restartPolicy });
  const cpuOf = (spec) => keepPod({ metadata: { namespace: 'a', name: 'b', uid: 'c' }, spec }).requests.cpu;
  const containers = [asks('1'), asks('2'), {}];
  assert.equal(cpuOf({ containers, overhead: { cpu: '250m' } }), 3.25);
  assert.equal(cpuOf({ containers, initContainers: [asks('5'), asks('1', 'Always')] }), 5);
  assert.equal(cpuOf({ containers, initContainers: [asks('1', 'Always'), asks('5')] }), 6);
  assert.equal(cpuOf({ containers, initContainers: [asks('1', 'Always')] }), 4);
  assert.equal(cpuOf({ containers, resources: { requests: { cpu: '8' } } }), 8);
});

test('a pod that is being resized counts for the largest of what it asks for, is allocated and has', () => {
  const asks = (name, cpu, restartPolicy) => ({ name, resources: { requests: { cpu } }, restartPolicy });
  const has = (name, allocated, actual) => ({
    name,
    allocatedResources: { cpu: allocated },
    resources: actual && { requests: { cpu: actual } },
  });
  const pending = (reason) => ({ conditions: [{ type: 'Ready' }, { type: 'PodResizePending', reason }] });
  const one = (cpu) => ({ containers: [asks('a', cpu)] });
  const at = (allocated, actual) => ({ containerStatuses: [has('a', allocated, actual)] });
  const whole = (cpu) => ({ ...one('1'), resources: { requests: { cpu } }, overhead: { cpu: '1' } });
  const cases = {
    'growing, and deferred': [4, one('4'), { ...at('2', '2'), ...pending('Deferred') }],
    'shrinking, and not yet allocated': [3, one('1'), at('3', '2')],
    'shrinking, and not yet in force': [3, one('1'), at('1', '3')],
    'allocated, and not running': [3, one('1'), at('3')],
    'with a status that says nothing': [1, one('1'), { containerStatuses: [{ name: 'a', resources: {} }] }],
    infeasible: [2, one('500'), { ...at('2', '1'), ...pending('Infeasible') }],
    'infeasible, before 1.33': [2, one('500'), { ...at('2', '2'), resize: 'Infeasible' }],
    'moved between containers': [
      4,
      { containers: [asks('a', '1'), asks('b', '3')] },
      { containerStatuses: [has('b', '1', '1'), has('a', '3', '3')] },
    ],
    'a sidecar that shrinks, before an init container': [
      8,
      { ...one('1'), initContainers: [asks('side', '1', 'Always'), asks('init', '5')] },
      { initContainerStatuses: [has('side', '1', '3')] },
    ],
    'a whole pod that grows': [9, whole('8'), has('', '5', '5')],
    'a whole pod that shrinks': [5, whole('2'), has('', '3', '5')],
    'a whole pod, infeasible': [5, whole('500'), { ...has('', '5', '5'), ...pending('Infeasible') }],
    'a whole pod with no status of its own': [9, whole('8'), { ...at('1', '1'), ...pending('Infeasible') }],
  };
  const metadata = { namespace: 'a', name: 'b', uid: 'c' };
  for (const [name, [cpu, spec, status]] of Object.entries(cases))
    assert.equal(keepPod({ metadata, spec, status }).requests.cpu, cpu, name);
});

test('the daemon’s own pool ignores small changes, and comes back whole', () => {
  const node = { origin: null, allocatable: { cpu: 100, memory: GIB } };
  let pool = null;
  const sizes = [undefined, 8, 30, 38, 24, undefined, 45, 4].map((cpu) => {
    pool = updatePool(pool, node, [], { cpu });
    return pool.size.cpu;
  });
  assert.deepEqual(sizes, [100, 100, 70, 70, 70, 70, 55, 100]);
});

test('by default at most a tenth of the pool is reported, unless nothing may be evicted', () => {
  const holdings = {
    mode: 'enforce',
    used: { vcores: 8, memoryMb: 8192 },
    floor: { vcores: 4, memoryMb: 4096 },
    floorCores: 4.8,
  };
  const report = (more) => allocationToReport('unreturnable', { cpu: 10, memory: 10 * GIB }, { ...holdings, ...more });
  assert.deepEqual(report(), { cpu: 1, memory: GIB });
  assert.deepEqual(report({ mode: 'throttle' }), { cpu: 1, memory: 8 * GIB });
  assert.deepEqual([report({ mode: 'observe' }), report({ used: { vcores: 0, memoryMb: 0 } })], [null, null]);
});

test('a ceiling in bytes is booked as it is, unless the capacity overcommits the node', () => {
  const booked = (size, capacityMb) => plannedAllocation([{ resource: 'memory', size }], capacityMb, 16 * GIB).memoryMb;
  assert.deepEqual([booked({ amount: 4 * GIB }, 8192), booked({ amount: 4 * GIB }, 32_768)], [4096, 8192]);
  assert.deepEqual([booked({ fraction: 0.25 }, 8192), booked({ amount: 12 * GIB }, 8192)], [2048, 8192]);
});

test('the Node is patched only on a change, under a precondition, and never over what cannot be read', () => {
  const marks = { allocation: { cpu: 6, memory: 512 * MIB }, isPressed: false };
  const record = { node: { labels: {} }, resourceVersion: '7' };
  const { metadata } = patchFor(record, marks, false);
  assert.equal(metadata.resourceVersion, '7');
  const [allocations, reported] = Object.values(metadata.annotations);
  const respelt = allocations.replace('"6000"', '"6k"').replace(`"${512 * MIB}"`, '"512Mi"');
  assert.equal(patchFor({ ...record, allocations: respelt, reported }, marks, false), null);
  assert.equal(patchFor({ ...record, allocations: '{"allocations":' }, marks, true), null);
  assert.equal(patchFor({ ...record, allocations }, { ...marks, allocation: null }, false), null);
  assert.equal(
    patchFor({ ...record, allocations }, { ...marks, allocation: null }, true).metadata.annotations[ALLOCATIONS],
    null,
  );
});

test('writes come in a burst, and then one a period', () => {
  let restedAtMs = 0;
  const taken = Array.from({ length: 30 }, (_, second) => second * 1000).filter((atMs) => {
    const next = takeTurn(restedAtMs, { burst: 3, periodMs: 10_000 }, atMs);
    restedAtMs = next ?? restedAtMs;
    return next !== null;
  });
  assert.deepEqual(taken, [0, 1000, 2000, 10_000, 20_000]);
});

test('the resource’s schema has the keys that the daemon reads, and no others', () => {
  const [crd] = parseAllDocuments(
    readFileSync(new URL('../../../deploy/kubernetes/crds.yaml', import.meta.url), 'utf8'),
  );
  const keysOf = (node, prefix = '') => {
    const inner = node.wrapped ?? node.item ?? node.items;
    if (inner) return keysOf(inner, prefix);
    return Object.entries(node.entries ?? node.properties ?? {}).flatMap(([key, child]) => [
      prefix + key,
      ...keysOf(child, `${prefix}${key}.`),
    ]);
  };
  const { spec } = crd.toJS().spec.versions[0].schema.openAPIV3Schema.properties;
  assert.deepEqual(keysOf(spec).sort(), keysOf(PolicySpec).sort());
});

test('a kubeconfig’s files are found beside it, and a bad one is refused without being quoted', async (t) => {
  const configOf = (user) =>
    `current-context: c\r\ncontexts: [{name: c, context: {cluster: k, user: u}}]\r\nusers: [{name: u, user: ${user}}]\r\n` +
    'clusters: [{name: k, cluster: {server: "https://api.invalid", certificate-authority: ca}}]\r\n';
  const dir = scratch(t, {
    good: configOf('{tokenFile: token}'),
    bad: configOf('{token: [s3cret]}'),
    broken: configOf('{token: *s3cret}'),
    token: 's3cret\n',
    ca: 'PEM',
  });
  const { token, tls } = await readCredentials(`${dir}/good`);
  assert.deepEqual([token, tls.ca, tls.rejectUnauthorized], ['s3cret', 'PEM', true]);
  await assert.rejects(readCredentials(`${dir}/broken`), /broken(:\d+)?: not valid YAML$/);
  await assert.rejects(readCredentials(`${dir}/bad`), /bad has a missing or bad users\.0\.user\.token$/);
});

test('koordlet evicts for memory only if its command line turns that gate on', () => {
  const evicts = (...args) => evictsForMemory(['/koordlet', ...args]);
  assert.deepEqual(
    [evicts(), evicts('-feature-gates=CPUBurst=true'), evicts('-feature-gates=AllAlpha=true,BEMemoryEvict=false')],
    [false, false, false],
  );
  assert.deepEqual(
    [evicts('-feature-gates=CPUBurst=true, BEMemoryEvict=True'), evicts('--feature-gates', 'AllAlpha=true')],
    [true, true],
  );
});

// The files of kubelet and kubectl.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { readKubeletThresholds } from '../../../dist/config/kubelet.js';
import { readCredentials } from '../../../dist/kube/client/credentials.js';
import { parsePins, readPins } from '../../../dist/resources/cpuset/sensors/kubelet-pins.js';
import { between, byName, check, spoilt } from '../properties.js';
import { rewritable } from '../scratch.js';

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

test('kubelet’s CPU state gives a pod’s own CPUs too, also where the state is wrapped in text', () => {
  const state = {
    policyName: 'static',
    entries: { a: { web: '2' }, b: { db: '9' } },
    podEntries: { b: { cpuSet: '8-9' }, c: { cpuSet: '5' }, d: {} },
  };
  for (const form of [state, { policyName: '', data: JSON.stringify(state) }])
    assert.deepEqual(parsePins(JSON.stringify(form)), {
      policy: 'static',
      cpus: [2, 5, 8, 9],
      podUids: ['a', 'b', 'c', 'd'],
    });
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

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { INITIAL_CPU_STATE, stepCpu } from '../../../../dist/resources/cpu/policy/step.js';
import { DEFAULTS } from '../../../rigs/models/simulation.js';

const [SAMPLE_MS, PERIOD_MS, RUN_MS, SETTLED_MS] = [40, 100, 180_000, 60_000];
const NODES = ['psi', 'schedstat'].flatMap((sensor) => [
  { sensor, nodeCores: 2, podCpus: 1, hostCores: 0.5 },
  { sensor, nodeCores: 16, podCpus: 4, hostCores: 4 },
]);

/**
 * A pod with one busy thread for each of its CPUs, a millisecond at a time, since YARN runs only until its quota is
 * spent. `yarnTakes` and `hostTakes` give their shares of those CPUs, and they do the rest of their work elsewhere.
 */
function runConfined({ sensor, nodeCores, podCpus, hostCores, yarnTakes, hostTakes = () => 0 }) {
  let [state, quotaMs] = [INITIAL_CPU_STATE, Infinity];
  let sums = { runUs: 0, waitUs: 0, yarnUs: 0 };
  const settled = { lostShare: 0, yarnCores: 0 };
  for (let atMs = 1; atMs <= RUN_MS; atMs++) {
    if (atMs % PERIOD_MS === 0) quotaMs = (state.limit.cores ?? Infinity) * PERIOD_MS;
    const mostCores = nodeCores - hostCores - podCpus * (1 - yarnTakes(atMs) - hostTakes(atMs));
    const yarnCores = Math.min(mostCores, quotaMs);
    quotaMs -= yarnCores;
    const lostShare = (yarnTakes(atMs) * yarnCores) / mostCores;
    const waitUs = 1e3 * podCpus * (lostShare + hostTakes(atMs));
    sums.waitUs += waitUs;
    sums.runUs += 1e3 * podCpus - waitUs;
    sums.yarnUs += 1e3 * yarnCores;
    if (atMs > SETTLED_MS) {
      settled.lostShare += lostShare / (RUN_MS - SETTLED_MS);
      settled.yarnCores += yarnCores / (RUN_MS - SETTLED_MS);
    }
    if (atMs % SAMPLE_MS > 0) continue;
    const spanUs = SAMPLE_MS * 1e3;
    const { yarnUs, ...times } = sums;
    const pod = { pod: '/pod', spanUs, ...times, runnable: podCpus, allowedCores: podCpus, selfThrottled: false };
    const pods = [sensor === 'psi' ? { ...pod, behindOthersUs: pod.waitUs } : pod];
    const usage = { podsUs: pod.runUs, yarnUs, nodeUs: pod.runUs + yarnUs + hostCores * spanUs };
    ({ state } = stepCpu(state, { atMs, spanUs, nodeCores, usage, pods }, DEFAULTS, true));
    sums = { runUs: 0, waitUs: 0, yarnUs: 0 };
  }
  return settled;
}

function assertOnEachNode(scene, holds) {
  const runs = NODES.map((node) => ({ ...node, ...runConfined({ ...node, ...scene }) }));
  assert.deepEqual(
    runs.filter((run) => !holds(run)),
    [],
  );
}

// A window of three samples may hold only one period's loss, and each easing of the cut lets harm back for a moment.
const isRelieved = ({ lostShare }) => lostShare < 1.5 * DEFAULTS.tolerance;
const keepsOtherCpus = ({ yarnCores, nodeCores, podCpus, hostCores }) =>
  yarnCores > 0.8 * (nodeCores - podCpus - hostCores);

test('host services on other CPUs do not excuse what YARN takes from a confined pod', () => {
  assertOnEachNode({ yarnTakes: () => 0.3 }, isRelieved);
});

test('without host services, a loss counts although the quota lets YARN run in only one sample of a period', () => {
  assertOnEachNode({ yarnTakes: () => 0.5, hostCores: 0 }, isRelieved);
});

test('YARN keeps most of the other CPUs when it is the host that takes a confined pod’s', () => {
  assertOnEachNode({ yarnTakes: () => 0, hostTakes: () => 0.2 }, keepsOtherCpus);
});

test('the cut is given back once YARN has left a confined pod’s CPUs, although the host stays on them', () => {
  assertOnEachNode({ yarnTakes: (atMs) => (atMs < 1500 ? 0.3 : 0), hostTakes: () => 0.2 }, keepsOtherCpus);
});

test('what the host once took does not excuse YARN for ever', () => {
  assertOnEachNode(
    { yarnTakes: (atMs) => (atMs < 5000 ? 0 : 0.2), hostTakes: (atMs) => (atMs < 5000 ? 0.2 : 0) },
    isRelieved,
  );
});

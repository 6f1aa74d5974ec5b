import assert from 'node:assert/strict';
import { test } from 'node:test';
import { INITIAL_CPU_STATE, stepCpu } from '../../../../dist/resources/cpu/policy/step.js';
import { DEFAULTS } from '../../../rigs/models/simulation.js';

const STEP_MS = 100;

/** The changes of the offer, for pods that use `coresAt` of 100, and of which one goes at each of `endsMs`. */
function offersFor(coresAt, endsMs, forMs) {
  const [spanUs, changes] = [STEP_MS * 1e3, []];
  let state = INITIAL_CPU_STATE;
  for (let atMs = STEP_MS; atMs <= forMs; atMs += STEP_MS) {
    const podsUs = coresAt(atMs) * spanUs;
    const usage = { podsUs, yarnUs: 100 * spanUs - podsUs, nodeUs: 100 * spanUs };
    const endedPods = endsMs.includes(atMs) ? ['/pod'] : undefined;
    const step = stepCpu(state, { atMs, spanUs, nodeCores: 100, usage, endedPods, pods: [] }, DEFAULTS, true);
    ({ state } = step);
    for (const { toShare } of step.events.filter(({ type }) => type === 'offer_changed'))
      changes.push({ atMs, share: Math.round(100 * toShare) });
  }
  return changes;
}

const job = (fromMs, toMs, cores) => (atMs) => (atMs > fromMs && atMs <= toMs ? cores : 0);

test('the offer is whole again half a second after a job’s pod has gone, and only later after a mere pause', () => {
  const [ended, paused] = [[20_100], []].map((endsMs) => offersFor(job(5000, 20_000, 90), endsMs, 40_000));
  assert.deepEqual(ended.at(-1), { atMs: 20_500, share: 100 });
  assert.ok(paused.at(-1).share === 100 && paused.at(-1).atMs > 25_000, JSON.stringify(paused));
});

test('it rises only by what the job has left', () => {
  const changes = offersFor((atMs) => 40 + job(5000, 20_000, 50)(atMs), [20_100], 40_000);
  assert.deepEqual(changes.at(-1), { atMs: 20_500, share: 60 });
});

test('a job that ends just before the offer would fall does not lower it', () => {
  const [ended, paused] = [[7100], []].map((endsMs) => offersFor(job(5000, 7000, 95), endsMs, 20_000));
  assert.deepEqual(ended, [{ atMs: 3000, share: 100 }]);
  assert.ok(paused.some(({ share }) => share < 100));
});

test('small pods that end in a trainer’s pauses do not make the offer flap', () => {
  const endsMs = Array.from({ length: 300 }, (_, at) => 2000 * at + 1100);
  const changes = offersFor((atMs) => (atMs % 2000 <= 1000 ? 90 : 0), endsMs, 600_000);
  const wholes = changes.filter(({ share }) => share === 100);
  assert.ok(wholes.length >= 1 && wholes.length <= 5, JSON.stringify(changes));
});

test('nor do they keep it from falling', () => {
  const endsMs = Array.from({ length: 15 }, (_, at) => 2000 * at + 5100);
  const changes = offersFor((atMs) => (atMs > 4000 && atMs % 2000 <= 1000 ? 90 : 0), endsMs, 30_000);
  assert.ok(changes.at(-1).share < 80, JSON.stringify(changes));
});

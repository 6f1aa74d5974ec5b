import assert from 'node:assert/strict';
import { test } from 'node:test';
import { INITIAL_CPU_STATE, stepCpu } from '../../../../dist/resources/cpu/policy/step.js';
import { DEFAULTS } from '../../../rigs/models/simulation.js';

const HOLD = { name: 'hold', resource: 'cpu', size: { fraction: 1 / 8 }, reason: 'held' };
const controlLimits = { ceilings: [HOLD], training: new Set(), tolerances: {}, needsDutyCycle: true };

/** The share of the next second for which YARN may run, after half a second on all eight cores. */
function openShareAfterBurst(isDutyCycled) {
  let state = INITIAL_CPU_STATE;
  let atMs = 0;
  const step = (spanMs, yarnCores, more) => {
    atMs += spanMs;
    const usage = { podsUs: 0, yarnUs: yarnCores * spanMs * 1e3 };
    const sample = { atMs, spanUs: spanMs * 1e3, nodeCores: 8, usage, pods: [], ...more };
    const next = stepCpu(state, sample, { ...DEFAULTS, controlLimits }, true);
    state = next.state;
    return next.plan.settings.limitCores === null;
  };
  step(500, 0, { isDutyCycled: false });
  let isOpen = step(500, 8, { isDutyCycled });
  let openSteps = 0;
  for (let steps = 0; steps < 50; steps++) {
    isOpen = step(20, isOpen ? 2 : 0, { isDutyCycled: true });
    openSteps += Number(isOpen);
  }
  return openSteps / 50;
}

test('a duty cycle is charged for use under it, and not for use before it began', () => {
  assert.equal(openShareAfterBurst(true), 0);
  assert.ok(Math.abs(openShareAfterBurst(false) - 0.5) <= 0.04, 'two threads get one core by running half the time');
});

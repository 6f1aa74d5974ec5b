// A generated node, run through the real policy with its limit fed back. The scheduler is a model: fair sharing
// between the pods and a YARN that takes all it may, plus collisions whenever YARN is running.
import { INITIAL_CPU_STATE, stepCpu } from '../../../dist/resources/cpu/policy/step.js';

export const DEFAULTS = { prevent: false, floor: 0.03, tolerance: 0.05 };

/** A seeded generator of numbers from 0 up to 1. */
export function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** `cores` for `onMs` out of every `everyMs`. */
export const bursts =
  (cores, onMs, everyMs, phaseMs = 0) =>
  (atMs) =>
    (atMs + phaseMs) % everyMs < onMs ? cores : 0;

function shareOut(wants, nodeCores, yarnMayCores, collisions) {
  const wanted = wants.reduce((sum, cores) => sum + cores, 0);
  const podsGet = Math.min(wanted, nodeCores - Math.min(yarnMayCores, nodeCores / 2));
  const yarnCores = Math.min(yarnMayCores, nodeCores - podsGet);
  const pods = wants.map((want, index) => {
    const run = wanted > 0 ? (want * podsGet) / wanted : 0;
    const crowded = Math.min(want - run, (yarnCores * want) / (wanted || 1));
    // A thread cannot both run and wait, so only the idle part of a pod's threads can collide.
    const collided = Math.min(Math.ceil(want) - want, (run * collisions(index) * yarnCores) / nodeCores);
    return { want, run, lost: crowded + collided };
  });
  return { pods, podsGet, yarnCores };
}

/**
 * `pods` are functions from time to the cores wanted. Yields each step with what the model did.
 * `sensed` turns a pod's true figures into a sample, by default as eBPF would.
 */
export function* simulate({
  pods,
  nodeCores = 2,
  forMs,
  stepMs = 20,
  settings = DEFAULTS,
  collisions = () => 0,
  sensed,
}) {
  const spanUs = stepMs * 1e3;
  let state = INITIAL_CPU_STATE;
  for (let atMs = stepMs; atMs <= forMs; atMs += stepMs) {
    const wants = pods.map((want) => want(atMs - stepMs));
    const shared = shareOut(wants, nodeCores, state.limit.cores ?? nodeCores, collisions);
    const samples = shared.pods.flatMap(({ want, run, lost }, index) => {
      const pod = `/kubepods/pod${index}`;
      const measured = { pod, spanUs, runUs: run * spanUs, waitUs: lost * spanUs, selfThrottled: false };
      const sample = sensed?.(measured) ?? { ...measured, behindYarnUs: lost * spanUs, runnable: Math.ceil(want) };
      return sample.waitUs > 0 || state.affectedPods.has(pod) ? sample : [];
    });
    const [podsUs, yarnUs] = [shared.podsGet * spanUs, shared.yarnCores * spanUs];
    const sample = { atMs, spanUs, nodeCores, usage: { podsUs, yarnUs, nodeUs: podsUs + yarnUs }, pods: samples };
    const result = stepCpu(state, sample, settings, true);
    state = result.state;
    const wantCores = wants.reduce((sum, cores) => sum + cores, 0);
    yield {
      atMs,
      ...result,
      limit: result.plan.cpu.limitCores,
      wantCores,
      podsCores: shared.podsGet,
      yarnCores: shared.yarnCores,
    };
  }
}

/** 96 cores and 250 pods: 244 services that wobble around a slow tide and collide with YARN, and 6 bursty trainers. */
export function largeNode(seed) {
  const random = randomFrom(seed);
  const services = Array.from({ length: 244 }, () => {
    const cores = 0.01 + 0.45 * random() ** 3;
    return (atMs) => cores * (1 + 0.4 * Math.sin(atMs / 15_000)) * 2 * random();
  });
  const trainers = Array.from({ length: 6 }, () => {
    const everyMs = 800 + 4000 * random();
    return bursts(2 + Math.floor(11 * random()), everyMs * (0.3 + 0.4 * random()), everyMs, everyMs * random());
  });
  // Mostly slight, but in any one sample some pods have a bad moment.
  const collisions = () => (random() < 0.05 ? 3 * random() : 0.05 * random());
  return { nodeCores: 96, pods: [...services, ...trainers], collisions };
}

/** The share of the CPU that the pods did not want which YARN got, and the share of their demand that they got. */
export function tally(steps, nodeCores) {
  const sums = { idle: 0, yarn: 0, want: 0, pods: 0, pressed: 0, steps: 0 };
  for (const { wantCores, podsCores, yarnCores, plan } of steps) {
    const idle = Math.max(0, nodeCores - wantCores);
    sums.idle += idle;
    sums.yarn += Math.min(idle, yarnCores);
    sums.want += wantCores;
    sums.pods += podsCores;
    sums.pressed += plan.cpu.verdicts.length > 0;
    sums.steps++;
  }
  return { yarnKeeps: sums.yarn / sums.idle, podsGet: sums.pods / sums.want, underPressure: sums.pressed / sums.steps };
}

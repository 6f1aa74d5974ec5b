// npm run bench [-- SCENARIO...]. Run it alone: it needs both of the sandbox's cores.
import { cpus, release } from 'node:os';
import { hasPsi, layout } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { largeNode, simulate, tally } from '../rigs/simulation.js';
import { disk } from './disk.js';
import { binding, forecast } from './kube.js';
import { ownMemory, thrash } from './memory-cache.js';
import { surge } from './memory-surge.js';
import { daemonReaction, usageLoopReaction } from './reaction.js';
import { runSelfThrottled } from './self-throttled.js';
import { mean, percentile, table } from './statistics.js';
import { runTrainer } from './trainer.js';
import { runYarn } from './yarn.js';

const ROUNDS = 5;
const REACT = { 'cpu.prevent': false };
const POLLED = (hasPsi ? ['psi', 'schedstat'] : ['schedstat']).map((sensor) => [
  `cpu.prevent: false, ${sensor}`,
  { ...REACT, 'cpu.sensor': sensor },
]);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const ms = (value) => (Number.isFinite(value) ? `${value.toFixed(1)} ms` : 'never');
const targets = [];
const judge = (what, target, figure, isMet) => targets.push([what, target, figure, isMet ? 'met' : 'MISSED']);

async function trainer() {
  const contenders = [
    ['alone', { alone: true }],
    ['unmanaged', {}],
    ['cotenant, defaults', { settings: {} }],
    ['cpu.prevent: false', { settings: REACT }],
    ...POLLED.map(([name, settings]) => [name, { settings }]),
    ['a standing quota at the floor', { quotaCores: 0.1 }],
  ].map(([name, how]) => ({ name, how, runs: [] }));
  for (let round = 1; round <= ROUNDS; round++) {
    console.log(`round ${round} of ${ROUNDS}`);
    for (const { how, runs } of contenders) runs.push(await runTrainer(how, 10));
  }
  const aloneMs = mean(contenders[0].runs.map(({ stepMs }) => stepMs));
  const results = contenders.map(({ name, runs }) => {
    const ratios = runs.map(({ stepMs }) => stepMs / aloneMs);
    return { name, ratios, ratio: mean(ratios), share: mean(runs.map(({ yarnShare }) => yarnShare)) };
  });
  const [, , defaults, reacting] = results;
  judge('Step time over alone, defaults', '≤ 1.05', defaults.ratio.toFixed(3), defaults.ratio <= 1.05);
  judge('… while YARN takes, of the idle CPU', '≥ 85%', percent(defaults.share), defaults.share >= 0.85);
  judge('Step time over alone, cpu.prevent: false', '≤ 1.15', reacting.ratio.toFixed(3), reacting.ratio <= 1.15);
  return [
    ['Bursty trainer', 'Step time over alone', 'Range of rounds', 'Idle CPU that YARN takes'],
    ...results.map(({ name, ratios, ratio, share }) => {
      const range = `${Math.min(...ratios).toFixed(3)} to ${Math.max(...ratios).toFixed(3)}`;
      return [name, ratio.toFixed(3), range, percent(share)];
    }),
  ];
}

async function reaction() {
  const runs = [['cpu.prevent: false', await daemonReaction({}, 200)]];
  for (const [name, settings] of POLLED) runs.push([name, await daemonReaction(settings, 50)]);
  runs.push(['a 1 s usage loop', await usageLoopReaction(20)]);
  const { cuts, liftings } = runs[0][1];
  const [p50, p99] = [0.5, 0.99].map((fraction) => percentile(cuts, fraction));
  const sooner = percentile(runs.at(-1)[1].cuts, 0.5) / p50;
  judge('Burst start to quota written, p50', '≤ 15 ms', ms(p50), p50 <= 15);
  judge('… p99', '≤ 40 ms', ms(p99), p99 <= 40);
  judge('… sooner than a 1 s loop, at p50', '≥ 30 times', `${sooner.toFixed(0)} times`, sooner >= 30);
  judge('Burst end to limit lifted, worst', '≤ 1 s', ms(Math.max(...liftings)), Math.max(...liftings) <= 1000);
  return [
    ['Reaction', 'Bursts', 'Cut, p50', 'Cut, p99', 'Lifted, p50'],
    ...runs.map(([name, run]) => {
      const times = [percentile(run.cuts, 0.5), percentile(run.cuts, 0.99), percentile(run.liftings, 0.5)];
      return [name, run.cuts.length, ...times.map(ms)];
    }),
  ];
}

async function yarn() {
  const { adoptions, shrinks, resizes } = await runYarn();
  const [adoptionMs, shrinkMs] = [adoptions, shrinks].map((times) => Math.max(...times));
  judge('Container launch to adoption, worst', '≤ 1 s', ms(adoptionMs), adoptionMs <= 1000);
  judge('Lasting load to a smaller node at the RM, worst', '≤ 5 s', ms(shrinkMs), shrinkMs <= 5000);
  judge('Resizes in a minute beside the bursty trainer', '≤ 3', String(resizes), resizes <= 3);
  return [
    ['Real YARN', 'Trials', 'p50', 'Worst'],
    ['launch to adoption', adoptions.length, ms(percentile(adoptions, 0.5)), ms(adoptionMs)],
    ['load to smaller node', shrinks.length, ms(percentile(shrinks, 0.5)), ms(shrinkMs)],
  ];
}

async function selfThrottled() {
  const contenders = [['unmanaged'], ['cotenant, defaults', {}], ['cpu.prevent: false', REACT], ...POLLED];
  const shares = [];
  for (const [, settings] of contenders) shares.push(await runSelfThrottled(settings, 10));
  const least = Math.min(...shares.slice(1));
  judge('Free CPU kept beside a self-throttled pod, worst set-up', '≥ 90%', percent(least), least >= 0.9);
  return [
    ['Self-throttled pod', 'Free CPU that YARN keeps'],
    ...contenders.map(([name], index) => [name, percent(shares[index])]),
  ];
}

function trace() {
  const results = [1, 2, 3, 4, 5].map((seed) => ({
    seed,
    ...tally(simulate({ ...largeNode(seed), forMs: 120_000 }), 96),
  }));
  const least = Math.min(...results.map(({ yarnKeeps }) => yarnKeeps));
  judge('Idle CPU kept in the 96-core trace, worst seed', '≥ 85%', percent(least), least >= 0.85);
  return [
    ['96 cores, 250 pods (a model)', 'Idle CPU that YARN keeps', 'Demand that pods get', 'Time under pressure'],
    ...results.map((one) => [`seed ${one.seed}`, ...[one.yarnKeeps, one.podsGet, one.underPressure].map(percent)]),
  ];
}

const SCENARIOS = {
  trainer,
  reaction,
  'self-throttled': selfThrottled,
  yarn,
  trace,
  surge,
  thrash,
  'own-memory': ownMemory,
  disk,
  binding,
  forecast,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
const unknown = names.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown) {
  console.error(`There is no scenario "${unknown}". Choose from: ${Object.keys(SCENARIOS).join(', ')}`);
  process.exit(2);
}

const probe = await startDaemon();
const { sensor } = await probe.status();
await probe.stop();
console.log(`${cpus()[0].model}, 2 CPUs, Linux ${release()}, cgroup ${layout}, Node ${process.versions.node}`);
console.log(`Where no sensor is named, it is ${sensor.name}. ${sensor.passedOver.join('; ')}`);
for (const name of names) {
  console.log(`\n==> ${name}`);
  console.log(table(await SCENARIOS[name](judge)));
}
console.log(`\n${table([['', 'Target', 'Measured', ''], ...targets])}`);

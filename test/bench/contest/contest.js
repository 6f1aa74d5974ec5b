// Runs one scenario for every contender, interleaved, and judges the outcome.
import { clearNode } from '../../rigs/cgroups.js';
import { randomFrom } from '../../rigs/models/simulation.js';
import { isClearlyOver, mean, percentile, spreadOf } from '../statistics.js';
import { ms, percent } from '../text.js';
import { CONTENDERS } from './contenders.js';
import { describeResolution, scoresOf } from './scores.js';
import { Trial } from './trial.js';

/** In a new order each round, so that neither drift nor a predecessor favours one of them. */
function shuffled(names, random) {
  const keyed = names.map((name) => [random(), name]);
  return keyed.sort(([a], [b]) => a - b).map(([, name]) => name);
}

async function runTrials(stage, scenario, names, rounds, options) {
  const runs = Object.fromEntries(names.map((name) => [name, []]));
  const random = randomFrom(7919);
  const props = await scenario.setUp?.(stage, options);
  const runOnce = async (name) => {
    const trial = new Trial(stage, scenario, CONTENDERS[name], name === 'alone');
    const outcome = { ...(await scenario.run(trial, props)), ...(await trial.tally()) };
    await trial.end(scenario.tearDown !== undefined);
    return outcome;
  };
  if (!stage.isWarm) {
    // The servers' first requests and launches are far slower than later ones.
    stage.isWarm = true;
    await runOnce('ebpf');
  }
  for (let round = 1; round <= rounds; round++) {
    console.log(`round ${round} of ${rounds}`);
    for (const name of shuffled(names, random)) runs[name].push(await runOnce(name));
  }
  await scenario.tearDown?.(props);
  await clearNode();
  return runs;
}

/** A cost is a time for each unit of the pod's work, and is infinite if the pod was killed. */
function summarize(scenario, runs, alone) {
  const all = (key) => runs.map((run) => run[key]);
  const ratiosOf = (cost) => {
    const base = mean(alone.map(({ costs }) => costs[cost]));
    return spreadOf(runs.map(({ costs }) => costs[cost] / base));
  };
  const ratios = Object.fromEntries(Object.keys(alone[0].costs).map((cost) => [cost, ratiosOf(cost)]));
  const reactions = all('reactionMs').map((value) => value ?? Infinity);
  return {
    ratios,
    slowdown: Object.values(ratios)[0],
    killed: runs.filter(({ costs }) => Object.values(costs).includes(Infinity)).length,
    work: spreadOf(runs.map((run) => (scenario.workOf ? scenario.workOf(run) : run.work))),
    ...Object.fromEntries(['evictions', 'lostCpuSeconds', 'rmCalls', 'busy'].map((key) => [key, mean(all(key))])),
    reactionMs: percentile(reactions, 0.5),
    runs,
  };
}

const ranged = ({ mean, least, most }, digits) =>
  `${mean.toFixed(digits)} (${least.toFixed(digits)}–${most.toFixed(digits)})`;

function tableOf({ unit, columns = {} }, results) {
  const [first, ...others] = Object.keys(results.alone.ratios);
  const digits = unit === 'cores' ? 2 : 1;
  const rows = Object.entries(results).map(([name, one]) => [
    CONTENDERS[name].title,
    ...['isolation', 'conserved'].map((key) => (name === 'alone' ? '' : percent(one.scores[key].mean, 0))),
    one.killed > 0 ? `killed, ${one.killed} of ${one.runs.length}` : ranged(one.slowdown, 2),
    ...others.map((cost) => ranged(one.ratios[cost], 2)),
    ...Object.values(columns).map((cell) => cell(one)),
    name === 'alone' ? '' : ranged(one.work, digits),
    one.evictions > 0 ? `${one.evictions.toFixed(1)}; ${one.lostCpuSeconds.toFixed(1)} s` : '',
    Number.isFinite(one.reactionMs) ? ms(one.reactionMs) : '',
    one.rmCalls > 0 ? one.rmCalls.toFixed(0) : '',
  ]);
  const rest = [`YARN’s work, ${unit}`, 'Evicted; CPU lost', 'First cut', 'RM calls'];
  return [['', 'Isolation', 'Work conserved', first, ...others, ...Object.keys(columns), ...rest], ...rows];
}

function judgeAgainstOthers({ title }, name, results, judge) {
  const ours = results[name];
  const rivals = Object.entries(results).filter(
    ([other]) => other !== 'alone' && !CONTENDERS[other].isOurs && !CONTENDERS[other].isExtra,
  );
  const behind = rivals.flatMap(([other, { ratios, work }]) => {
    const costs = Object.keys(ratios).filter((cost) => ours.ratios[cost].mean > ratios[cost].mean);
    const isClear =
      isClearlyOver(work, ours.work) && costs.some((cost) => isClearlyOver(ours.ratios[cost], ratios[cost]));
    return costs.length > 0 && ours.work.mean < work.mean ? { other, isClear } : [];
  });
  const list = behind.map(({ other, isClear }) => `${other}${isClear ? '' : ' (within noise)'}`).join(', ');
  judge(`${title}, ${name}: worse on both counts than`, 'none', list || 'none', !behind.some(({ isClear }) => isClear));
}

/** `besidePriority` gives the most by which each cost may be over kernel priority's, and the least part of its work. */
function judgeAgainstPriority({ title, besidePriority = {} }, name, { [name]: ours, priority }, judge) {
  for (const [cost, most] of Object.entries(besidePriority.costs ?? {})) {
    const over = ours.ratios[cost].mean / priority.ratios[cost].mean - 1;
    judge(`${title}, ${name}: ${cost}, over kernel priority’s`, `≤ ${percent(most, 0)}`, percent(over), over <= most);
  }
  const [least, kept] = [besidePriority.work, ours.work.mean / priority.work.mean];
  if (least)
    judge(
      `${title}, ${name}: YARN’s work, of kernel priority’s`,
      `≥ ${percent(least, 0)}`,
      percent(kept),
      kept >= least,
    );
}

export async function contest(stage, scenario, { judge, only, rounds = scenario.rounds, ...options }) {
  const usual = Object.keys(CONTENDERS).filter((name) => !CONTENDERS[name].isExtra || scenario.extras?.includes(name));
  const names = only ? [...new Set(['alone', 'unmanaged', ...only])] : usual;
  const runs = await runTrials(stage, scenario, names, rounds, options);
  const results = Object.fromEntries(names.map((name) => [name, summarize(scenario, runs[name], runs.alone)]));
  for (const [name, one] of Object.entries(results)) {
    // A later part of the run plots this one too, and may not be given the same builds.
    const { title, isOurs } = CONTENDERS[name];
    Object.assign(one, { title, isOurs, scores: scoresOf(one, results) });
  }

  for (const name of names.filter((one) => CONTENDERS[one].isOurs)) {
    for (const [cost, most] of Object.entries(scenario.targets ?? {})) {
      const ratio = results[name].ratios[cost];
      const isNoise = ratio.mean <= results.alone.ratios[cost].most;
      const figure = `${percent(ratio.mean - 1)}${ratio.mean - 1 > most && isNoise ? ' (within noise)' : ''}`;
      judge(`${scenario.title}, ${name}: ${cost}`, `≤ ${percent(most, 0)}`, figure, ratio.mean - 1 <= most);
    }
    if (results.priority) judgeAgainstPriority(scenario, name, results, judge);
    scenario.judge?.(results[name], (what, ...rest) => judge(`${scenario.title}, ${name}: ${what}`, ...rest), results);
    judgeAgainstOthers(scenario, name, results, judge);
  }
  const compared = [results.ebpf, results.priority].flatMap((one) => one?.scores ?? []);
  const resolution = compared.length === 2 ? describeResolution(compared, rounds) : '';
  return { table: tableOf(scenario, results), resolution, title: scenario.title, unit: scenario.unit, results };
}

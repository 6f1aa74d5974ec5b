// Two scores for each contender, and how small a difference the rounds can show.
import { mean, spreadOf } from '../statistics.js';
import { percent } from '../text.js';

const WANTED = 0.02;
// Student's t for 95%, by degrees of freedom from 1. Above these it is near 2.
const STUDENT = [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23];

/**
 * Isolation is the pod's speed over its speed alone, as the geometric mean of its measures, and 0 if it was killed.
 * Work conserved is YARN's work over what it does unmanaged.
 */
export function scoresOf({ runs, work }, { alone, unmanaged }) {
  const speedOf = ({ costs }) => {
    const logs = Object.keys(costs).map((cost) =>
      Math.log(mean(alone.runs.map((run) => run.costs[cost])) / costs[cost]),
    );
    return Math.exp(mean(logs));
  };
  const conserved = Object.entries(work).map(([key, value]) => [key, value / unmanaged.work.mean]);
  return { isolation: spreadOf(runs.map(speedOf)), conserved: Object.fromEntries(conserved) };
}

/** By the noisier of two contenders that are the ones to compare. */
export function describeResolution(scores, rounds) {
  if (rounds < 2) return 'One round cannot tell any two contenders apart.';
  const leastOf = (key) =>
    (STUDENT[2 * rounds - 3] ?? 2) * Math.SQRT2 * Math.max(...scores.map((one) => one[key].error));
  const parts = [
    ['isolation', leastOf('isolation')],
    ['work conserved', leastOf('conserved')],
  ].map(([name, least]) => `${percent(least)} in ${name}${least > WANTED ? ', and so not 2%' : ''}`);
  return `Between cotenant and kernel priority, ${rounds} rounds tell apart ${parts.join('; ')}.`;
}

// The real memory policy on generated nodes of 256 GiB to 2 TiB. A model: no kernel takes part.
import fc from 'fast-check';
import { leastInTime, simulate, surges } from '../../unit/resources/memory/large-node.js';
import { mean } from '../statistics.js';

const RATIOS = [0, 1, 2, 4, 8, 20];

export function largeNodes(judge) {
  const runs = fc.sample(surges(), { seed: 1, numRuns: 1000 }).map((load) => {
    const { lowestGib, evicted, firstFreesMs } = simulate(load);
    return {
      ratio: load.takesGibPerSecond / load.freesGibPerSecond,
      lives: lowestGib > 0,
      extra: evicted - leastInTime(load, 0),
      extraFromFirst: evicted - leastInTime(load, firstFreesMs ?? 0),
    };
  });
  const count = (some, holds) => `${some.filter(holds).length} of ${some.length}`;
  const tests = [({ lives }) => lives, ({ extra }) => extra <= 1, ({ extraFromFirst }) => extraFromFirst <= 1];
  const rows = RATIOS.slice(1).map((most, index) => {
    const some = runs.filter(({ ratio }) => ratio > RATIOS[index] && ratio <= most);
    const extra = mean(some.map((one) => one.extra)).toFixed(1);
    return [`${RATIOS[index]} to ${most}`, ...tests.map((holds) => count(some, holds)), extra];
  });
  judge('The pod lives', 'all', count(runs, tests[0]), runs.every(tests[0]));
  judge('At most one container more than the least', 'all', count(runs, tests[1]), runs.every(tests[1]));
  const titles = ['Pod lives', 'Least + 1, from the start', 'Least + 1, from the first kill', 'Mean extra'];
  return { table: [['Surge ÷ victim’s rate', ...titles], ...rows] };
}

// The real CPU policy on generated nodes of 64 to 256 CPUs. A model: no kernel takes part.
import { generateNode, LOSSES, runNode } from '../../rigs/models/many-cpus.js';
import { mean } from '../statistics.js';
import { ms, percent } from '../text.js';

const SEEDS = Array.from({ length: 20 }, (_, at) => at + 1);
// The targets are for the two larger sizes.
const NODES = [[64], [128, 256]].flatMap((sizes) => [2, sizes[0] / 2].map((podCores) => ({ sizes, podCores })));
const CASES = [
  ['by the idle CPUs', false],
  ['by YARN’s turns', true],
  ['by YARN’s turns', false],
];

export function manyCpus(judge) {
  const rows = CASES.flatMap(([loss, clearsCores]) =>
    NODES.map(({ sizes, podCores }) => {
      const runs = sizes.flatMap((size) =>
        SEEDS.map((seed) => runNode(generateNode(size, podCores, seed), LOSSES[loss], { clearsCores })),
      );
      const all = (key) => runs.map((run) => run[key]);
      const [backMs, keeps] = [Math.max(...all('backMs')), Math.min(...all('yarnKeeps'))];
      const title = [loss, clearsCores ? 'whole cores' : 'quota', sizes.join(' and '), podCores];
      if (sizes[0] > 64) {
        judge(`Loss ${title.join(', ')}: back in`, '≤ 1 s', ms(backMs), backMs <= 1000);
        judge('… YARN keeps', '≥ 85%', percent(keeps, 0), keeps >= 0.85);
      }
      const kept = `${percent(mean(all('yarnKeeps')), 0)}; ${percent(keeps, 0)}`;
      return [...title, ms(backMs), percent(mean(all('overShare'))), percent(Math.max(...all('meanLoss'))), kept];
    }),
  );
  const heads = [
    'Loss goes',
    'Remedy',
    'CPUs',
    'Pod’s cores',
    'Back, worst',
    'Time over tolerance',
    'Mean loss, worst',
    'YARN keeps: mean; least',
  ];
  return { table: [heads, ...rows] };
}

// The real policy against a model of a large node.
import { largeNode, simulate, tally } from '../../rigs/models/simulation.js';
import { percent } from '../text.js';

export function trace(judge) {
  const results = [1, 2, 3, 4, 5].map((seed) => tally(simulate({ ...largeNode(seed), forMs: 120_000 }), 96));
  const least = Math.min(...results.map(({ yarnKeeps }) => yarnKeeps));
  judge('Idle CPU kept in the 96-core trace, worst seed', '≥ 85%', percent(least), least >= 0.85);
  const rows = results.map(({ yarnKeeps, podsGet, underPressure }, index) => [
    `seed ${index + 1}`,
    ...[yarnKeeps, podsGet, underPressure].map((share) => percent(share)),
  ]);
  const head = ['96 cores, 250 pods (a model)', 'Idle CPU that YARN keeps', 'Demand that pods get', 'Under pressure'];
  return { table: [head, ...rows] };
}

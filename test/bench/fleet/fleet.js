// The calls of 5,000 nodes, against what a real ResourceManager of that many nodes absorbs.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { mean } from '../statistics.js';
import { percent } from '../text.js';
import { absorption } from './absorption.js';

const NODES = 5000;
const RUNS = [
  {},
  { isRested: true },
  { firstStart: 'The very first start, without yarn.nodes' },
  // Half of these nodes have to read the list of all.
  {
    firstStart: 'The same, with two sizes of node, and requests of a whole one',
    sizes: { sizesMb: [65_536, 131_072], maximumMb: 131_072 },
  },
];

async function simulate(run) {
  const worker = new Worker(new URL('simulate.js', import.meta.url), { workerData: { nodes: NODES, ...run } });
  const [phases] = await once(worker, 'message');
  await worker.terminate();
  return phases;
}

export async function fleet(judge) {
  const { absorbs, beats } = await absorption(NODES);
  const phases = (await Promise.all(RUNS.map(simulate))).flat();
  const both = (values) => `${mean(values).toFixed(0)}; ${Math.max(...values)}`;
  const rows = phases.map(({ name, calls, oversized }) => {
    const { reads, resizes, lists, apiReads, apiWrites } = calls;
    const shareIn = (second) =>
      Object.keys(absorbs).reduce((sum, kind) => sum + calls[kind][second] / absorbs[kind], 0);
    const shares = reads.map((_, second) => shareIn(second));
    const most = Math.max(...shares);
    judge(`${name}: of what the RM absorbs, in the worst second`, '< 10%', percent(most), most < 0.1);
    const ofRm = [both(reads), both(resizes), `${mean(lists).toFixed(3)}; ${Math.max(...lists)}`];
    return [
      name,
      ...ofRm,
      `${percent(mean(shares))}; ${percent(most)}`,
      percent(oversized),
      both(apiReads),
      both(apiWrites),
    ];
  });
  const head = ['RM reads', 'RM resizes', 'RM lists', 'Of the RM', 'Too large at the end', 'API reads', 'API writes'];
  const rates = [absorbs.reads.toFixed(0), absorbs.resizes.toFixed(0), absorbs.lists.toFixed(1)];
  const real = ['A real RM absorbs', ...rates, '', '', '', ''];
  const taken = [beats.reads, beats.resizes, beats.lists].map((rate) => rate.toFixed(0));
  const heartbeats = ['Heartbeats that it takes meanwhile', ...taken, '', '', '', ''];
  return {
    table: [['Calls a second: mean; most', ...head], real, heartbeats, ...rows],
    results: { absorbs, beats, phases },
  };
}

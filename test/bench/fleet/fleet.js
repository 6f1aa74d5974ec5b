// The calls of 5,000 nodes, against what a real ResourceManager of that many nodes absorbs.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { mean } from '../statistics.js';
import { percent } from '../text.js';
import { absorption } from './absorption.js';

const NODES = 5000;

async function simulate(isSizeKnown) {
  const worker = new Worker(new URL('simulate.js', import.meta.url), { workerData: { nodes: NODES, isSizeKnown } });
  const [phases] = await once(worker, 'message');
  await worker.terminate();
  return phases;
}

export async function fleet(judge) {
  const absorbs = await absorption(NODES);
  const phases = (await Promise.all([true, false].map(simulate))).flat();
  const both = (values) => `${mean(values).toFixed(0)}; ${Math.max(...values)}`;
  const rows = phases.map(({ name, calls: { reads, resizes, apiReads, apiWrites }, behindUntilS }) => {
    const most = Math.max(...reads.map((count, second) => count / absorbs.reads + resizes[second] / absorbs.resizes));
    judge(`${name}: of what the RM absorbs, in the worst second`, '< 10%', percent(most), most < 0.1);
    return [name, both(reads), both(resizes), percent(most), `${behindUntilS} s`, both(apiReads), both(apiWrites)];
  });
  const head = ['RM reads', 'RM resizes', 'Of the RM', '95% in step', 'API reads', 'API writes'];
  const real = ['A real RM absorbs', absorbs.reads.toFixed(0), absorbs.resizes.toFixed(0), '', '', '', ''];
  return { table: [['Calls a second: mean; most', ...head], real, ...rows], results: { absorbs, phases } };
}

// A real MapReduce job lives through a pod that takes every core.

import { EXPECTED_SUMS, submitMapReduce } from '../rigs/cluster/frameworks.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { until } from '../rigs/wait.js';

export async function showJob(yarn, pod) {
  const startMs = Date.now();
  const tell = (text) => console.log(`${`${Math.round((Date.now() - startMs) / 1000)} s`.padEnd(5)} ${text}`);
  const untilNode = (what, isSo) =>
    until(what, async () => {
      const { totalResource, usedMemoryMB } = await yarn.node();
      return isSo(totalResource.memory, usedMemoryMB) && `${totalResource.memory} MB, with ${usedMemoryMB} MB booked`;
    });
  const fullMb = (await yarn.node()).totalResource.memory;
  const daemon = await startDaemon({ 'yarn.resourceManagers': [yarn.rmUrl] });
  const job = submitMapReduce(yarn);
  await job.untilItsTasksRun();
  tell('Its master and three maps run. A pod now takes every core.');

  const load = spin(pod.container, 2);
  tell(`The node takes no more: ${await untilNode('the node to close', (totalMb, usedMb) => totalMb < usedMb)}.`);
  tell(`${(await until('the episode', () => daemon.events('starvation_started')[0])).msg}.`);
  const { usage, floor } = (await daemon.status()).cpu;
  tell(
    `It is kept alive with ${usage.yarnCores.toFixed(2)} cores, for a floor of ${floor.cores.toFixed(2)}. The pod ends.`,
  );
  await load.stop();
  tell(`The node is back: ${await untilNode('the whole node', (totalMb) => totalMb === fullMb)}.`);

  const { sums, lost } = await job.finish();
  if (String(sums) !== String(EXPECTED_SUMS)) throw new Error(`the job's output is wrong: ${sums}`);
  tell(`The job has finished with the right output. Tasks that failed or were killed: ${lost.length}.`);
  await daemon.stop();
}

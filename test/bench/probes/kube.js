// From the request that binds a training pod to a lower quota, and to a smaller node at the RM.
import { Cgroup, clearNode, makeContainer } from '../../rigs/cgroups.js';
import { clearState } from '../../rigs/daemon.js';
import { MAY_SHRINK, startYarn } from '../../rigs/hadoop.js';
import { batch, KubeScene, PODS } from '../../rigs/kubernetes/kube-scene.js';
import { spin } from '../../rigs/loads.js';
import { until } from '../../rigs/wait.js';
import { nowMs, percentile } from '../statistics.js';
import { ms } from '../text.js';

const TRIALS = 20;

export async function binding(judge) {
  const [scene, cluster] = await Promise.all([new KubeScene().setUp(), startYarn()]);
  spin(makeContainer(), 4);
  const yarn = new Cgroup('/hadoop-yarn');
  await scene.setPool('2k', '8Gi');
  const daemon = await scene.start({ 'yarn.resourceManagers': [cluster.rmUrl], ...MAY_SHRINK });
  await until('the first offer', async () => (await daemon.status()).yarn.state === 'synced');
  const time = async (change, cores, memoryMb) => {
    const startMs = nowMs();
    const since = (what, probe) => until(what, probe).then(() => nowMs() - startMs);
    const [quotaMs] = await Promise.all([since('the quota', () => yarn.quotaCores === cores), change()]);
    return [quotaMs, await since('the RM', async () => (await cluster.node()).totalResource.memory === memoryMb)];
  };
  const trials = [];
  for (let count = 0; count < TRIALS; count++) {
    const bound = await time(() => scene.bind('trainer', { requests: batch('1k', '2Gi') }), 1, 4096);
    trials.push([...bound, ...(await time(() => scene.kube.remove(`${PODS}/trainer`), Infinity, 8192))]);
  }
  const residentMib = (await daemon.metric('cotenant_process_resident_memory_bytes')) / 2 ** 20;
  await daemon.stop();
  await Promise.all([scene.kube.stop(), cluster.stop(), clearNode()]);
  clearState();
  const column = (index) => trials.map((trial) => trial[index]);
  const worstMs = Math.max(...column(0));
  judge('Binding a training pod to a lower CPU limit, worst', '≤ 1 s', ms(worstMs), worstMs <= 1000);
  const names = ['bound, to the quota', 'bound, to the RM', 'deleted, to the quota', 'deleted, to the RM'];
  const table = [
    [`A training pod (the daemon held ${residentMib.toFixed(0)} MiB)`, 'Trials', 'p50', 'Worst'],
    ...names.map((name, index) => [name, TRIALS, ms(percentile(column(index), 0.5)), ms(Math.max(...column(index)))]),
  ];
  return { table };
}

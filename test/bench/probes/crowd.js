// A node with many pods and containers, each with processes that wake now and then.
import { text } from 'node:stream/consumers';
import { Cgroup, makeContainer, makePod } from '../../rigs/cgroups.js';
import { LOAD, startIn } from '../../rigs/loads.js';

export const USUAL = { pods: 250, containers: 100 };
export const TENFOLD = { pods: 2500, containers: 1000 };
// Rare, or ten times as many would be a load of their own.
const WAKE_US = 10_000_000;

/** With `scene`, its API server knows the first 250 pods. Each pod has a limit, and each container a shell and a job. */
export async function gather({ pods, containers }, scene) {
  const cgroups = [];
  for (let index = 0; index < pods; index++) {
    const pod = scene && index < USUAL.pods ? await scene.run(`pod-${index}`) : makePod();
    pod.container.bandwidth = [100_000, 100_000];
    cgroups.push(pod.container, Cgroup.make(`${pod.path}/${'a'.repeat(64)}`));
  }
  for (let index = 0; index < containers; index++) cgroups.push(...Array(2).fill(makeContainer()));
  const { stdout } = startIn(new Cgroup('/system.slice'), [LOAD, 'crowd', cgroups.length, WAKE_US]);
  const pids = (await text(stdout)).split('\n');
  for (const [index, cgroup] of cgroups.entries()) cgroup.admit(pids[index]);
}

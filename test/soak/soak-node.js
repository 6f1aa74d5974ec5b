// The small node of the soak: its pods, and the count of what happened on it.
import { Cgroup, isV2 } from '../rigs/cgroups.js';
import { PODS } from '../rigs/kubernetes/kube-scene.js';
import { heapOf, hold, MIB, smallNode } from '../rigs/memory.js';

export const NODE_MIB = 1536;
/** With this much in YARN, a claim that overfills the node still leaves the reserve once YARN has gone. */
export const FILLED_MIB = 600;
const EXCESS_MIB = 64;

export class SoakNode {
  yarn = smallNode(NODE_MIB).yarn;
  counts = {};
  #scene;
  #pods = 0;

  constructor(scene) {
    this.#scene = scene;
  }

  count(what, more = 1) {
    this.counts[what] = (this.counts[what] ?? 0) + more;
  }

  get yarnMib() {
    return heapOf(this.yarn) / MIB;
  }

  /** Plays kubelet for the life of one pod. `live(container, name)` starts its loads, and resolves when it is to end. */
  async runPod(kind, options, live) {
    const { kube } = this.#scene;
    const name = `${kind}-${++this.#pods}`;
    const { metadata } = await this.#scene.bind(name, options);
    const pod = Cgroup.make(`/node/kubepods/burstable/pod${metadata.uid}`);
    const container = Cgroup.make(`${pod.path}/${'c'.repeat(64)}`);
    await kube.patch(`${PODS}/${name}/status`, { status: { phase: 'Running' } });
    await live(container, name);
    const kills = /^oom_kill (\d+)$/m.exec(container.read(isV2 ? 'memory.events' : 'memory.oom_control'));
    this.count('pods OOM-killed', Math.sign(Number(kills[1])));
    this.count('pods');
    await pod.remove();
    await kube.remove(`${PODS}/${name}`);
  }

  /** More than the node has left, and more than any container holds, so that the kernel would choose it to kill. */
  claim(container, perSecond) {
    return hold(container, Math.ceil(NODE_MIB - Math.max(this.yarnMib, FILLED_MIB) + EXCESS_MIB), { perSecond });
  }
}

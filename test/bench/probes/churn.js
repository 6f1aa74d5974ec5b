// What a busy node does to the daemon: a trainer's bursts, and containers and pods that come and go.
import { setTimeout as sleep } from 'node:timers/promises';
import { makeContainer, makePod } from '../../rigs/cgroups.js';
import { PODS } from '../../rigs/kubernetes/kube-scene.js';
import { spin, startIn, train } from '../../rigs/loads.js';
import { RHYTHM } from '../scenarios/cpu.js';

const CONTAINERS = { everyMs: 1000, kept: 5 };
const NEW_PODS = { everyMs: 10_000, kept: 1 };
let podCount = 0;

/** `make` resolves to the way to end what it made. */
async function keepReplacing({ everyMs, kept }, make, signal) {
  const ends = [];
  do {
    ends.push(await make());
    if (ends.length > kept) await ends.shift()();
  } while (await sleep(everyMs, true, { signal }).catch(() => false));
  for (const end of ends) await end();
}

function newContainer() {
  const container = makeContainer();
  startIn(container, ['sleep', 'infinity']);
  return () => container.remove();
}

async function newPod(scene) {
  const name = `brief-${podCount++}`;
  const pod = await scene.run(name);
  startIn(pod.container, ['sleep', 'infinity']);
  return () => Promise.all([pod.remove(), scene.kube.remove(`${PODS}/${name}`)]);
}

export function startChurn(scene) {
  const stopping = new AbortController();
  const [pod, container] = [makePod(), makeContainer()];
  train(pod.container, RHYTHM);
  spin(container, 3);
  const running = Promise.all([
    keepReplacing(CONTAINERS, newContainer, stopping.signal),
    keepReplacing(NEW_PODS, () => newPod(scene), stopping.signal),
  ]);
  return {
    async stop() {
      stopping.abort();
      await Promise.all([running, pod.remove(), container.remove()]);
    },
  };
}

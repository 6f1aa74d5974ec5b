// Two busy threads under a quota of half a core, beside four YARN threads.
import { setTimeout as sleep } from 'node:timers/promises';
import { clearNode, makeContainer, makePod } from '../rigs/cgroups.js';
import { startDaemon } from '../rigs/daemon.js';
import { spin } from '../rigs/loads.js';
import { measureShare } from './trainer.js';

/** YARN's share of the CPU that the pod leaves, from the pod's start. */
export async function runSelfThrottled(settings, seconds) {
  const pod = makePod();
  pod.container.bandwidth = [50_000, 100_000];
  const container = makeContainer();
  spin(container, 4);
  const daemon = settings && (await startDaemon(settings));
  spin(pod.container, 2);
  const share = await measureShare(pod, container, () => sleep(seconds * 1000));
  await daemon?.stop();
  await clearNode();
  return share;
}

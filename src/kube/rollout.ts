import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/schema.js';
import { kubeAccess } from '../config/settings.js';
import { doubledMs } from '../model/timing/backoff.js';
import { KubeApi } from './client/api.js';
import { type DaemonSet, isRollingOut, readDaemonSet } from './daemon-set.js';

const RETRY = { firstMs: 1000, mostMs: 60_000 };

/** kubelet sends the same signal for an upgrade as for a stop. Returns a way to tell them apart; in doubt, it is a stop. */
export function watchRollout(config: Config): () => Promise<boolean> {
  const access = kubeAccess(config);
  const name = config.kubernetes?.daemonSet;
  if (!access || !name) return async () => false;
  const api = new KubeApi(access.kubeconfig);
  const read = (): Promise<DaemonSet | undefined> => readDaemonSet(api, name);
  let first = read();
  // After a node's boot the server is often out of reach for a while, and the upgrade may be months away.
  const retryIn = (waitMs: number): void =>
    void first.catch(async () => {
      await sleep(waitMs, undefined, { ref: false });
      first = read();
      retryIn(doubledMs(waitMs, RETRY));
    });
  retryIn(RETRY.firstMs);
  return () =>
    Promise.all([first, read()]).then(
      ([before, now]) => Boolean(before && now && isRollingOut(before, now)),
      () => false,
    );
}

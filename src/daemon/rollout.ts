import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/schema.js';
import { kubeAccess } from '../config/settings.js';
import { KubeApi } from '../kube/api.js';
import { type DaemonSet, isRollingOut, readDaemonSet } from '../kube/daemon-set.js';

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;

/** kubelet sends the same signal for an upgrade as for a stop. Returns a way to tell them apart; in doubt, it is a stop. */
export function watchRollout(config: Config): () => Promise<boolean> {
  const [access, name] = [kubeAccess(config), config.kubernetes?.daemonSet];
  if (!access || !name) return async () => false;
  const read = (): Promise<DaemonSet | undefined> => readDaemonSet(new KubeApi(access.kubeconfig), name);
  let first = read();
  // After a node's boot the server is often out of reach for a while, and the upgrade may be months away.
  const retryIn = (waitMs: number): void =>
    void first.catch(async () => {
      await sleep(waitMs, undefined, { ref: false });
      first = read();
      retryIn(Math.min(2 * waitMs, LAST_RETRY_MS));
    });
  retryIn(FIRST_RETRY_MS);
  return () =>
    Promise.all([first, read()]).then(
      ([before, now]) => Boolean(before && now && isRollingOut(before, now)),
      () => false,
    );
}

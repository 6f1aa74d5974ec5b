import type { Config } from '../config/schema.js';
import { kubeAccess } from '../config/settings.js';
import { KubeApi } from '../kube/api.js';
import { type DaemonSet, isRollingOut, readDaemonSet } from '../kube/daemon-set.js';

/** kubelet sends the same signal for an upgrade as for a stop. Returns a way to tell them apart; in doubt, it is a stop. */
export function watchRollout(config: Config): () => Promise<boolean> {
  const [access, name] = [kubeAccess(config), config.kubernetes?.daemonSet];
  if (!access || !name) return async () => false;
  const read = (): Promise<DaemonSet | undefined> =>
    readDaemonSet(new KubeApi(access.kubeconfig), name).catch(() => undefined);
  const first = read();
  return async () => {
    const [before, now] = await Promise.all([first, read()]);
    return Boolean(before && now && isRollingOut(before, now));
  };
}

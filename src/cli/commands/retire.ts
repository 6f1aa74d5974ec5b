import { isNamespacedName } from '../../config/schema.js';
import { operatorsKubeconfig } from '../../config/settings.js';
import { KubeApi } from '../../kube/client/api.js';
import { deleteDaemonSet } from '../../kube/daemon-set.js';
import { UsageError } from '../../model/errors.js';
import type { Command } from '../command.js';

export const command: Command = async ({ config, operands: [name = config.kubernetes?.daemonSet] }) => {
  if (!name || !isNamespacedName(name))
    throw new UsageError('retire needs a DaemonSet, as in "retire cotenant/cotenant"');
  console.log(`deleting the DaemonSet ${name}, and waiting for its pods to restore their nodes`);
  if (await deleteDaemonSet(new KubeApi(operatorsKubeconfig(config)), name)) console.log('all its pods have stopped');
  else {
    // No failure, or one node that is down would block an uninstall.
    console.error('cotenant: some pods were not running, or have not stopped. For each node that');
    console.error('"kubectl get colocationnodes" does not show as Stopped, run "cotenant restore --node NAME".');
  }
  return 0;
};

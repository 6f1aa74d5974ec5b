import { exceeds, type Floor, formatSize, type Resources } from '../model/hadoop.js';
import { type Finding, fail, type Outcome, ok, warn } from '../model/interfaces/finding.js';
import type { Journal } from '../model/interfaces/journal.js';
import { NOTHING_DESIRED } from './capacity/desired.js';
import type { NodeJournal, SyncSettings, SyncStatus } from './capacity/model.js';
import { NodeSync } from './capacity/node-sync.js';
import { diagnose } from './client/diagnosis.js';

function checkSync({ state, error, warning, nodeId, resourceManager, reported }: SyncStatus): Outcome {
  if (state === 'off')
    return warn(
      'none configured or found, so the node is never resized',
      'start the NodeManager, or set yarn.confDir or yarn.resourceManagers',
    );
  if (warning) return warn(warning);
  if (reported) return ok(`${resourceManager} has ${formatSize(reported)} for ${nodeId}`);
  return fail(
    error ?? 'no answer',
    nodeId ? 'check yarn.resourceManagers' : 'start the NodeManager, or check yarn.nodeManager',
  );
}

function checkFloor({ size, largestRequest, isAtRisk }: Floor, capacity: Resources): Outcome {
  if (!isAtRisk && exceeds(largestRequest, size))
    return ok(`a few nodes stay large enough for the largest request, ${formatSize(largestRequest)}`);
  if (!exceeds(largestRequest, size)) return ok(`${formatSize(size)}, which holds any request that the RM allows`);
  if (exceeds(largestRequest, capacity)) {
    return warn(
      `yarn.minimumOffer is more than the node’s ${formatSize(capacity)}, so jobs that need it rely on other nodes`,
      'set it on a node that is large enough, or lower it',
    );
  }
  return warn(
    `the node may shrink to ${formatSize(size)}, and jobs may ask for ${formatSize(largestRequest)}; ` +
      'the RM fails those that ask for more than any node has',
    'remove yarn.minimumOffer, so that the daemons see to it, or raise it to the largest container on some nodes',
  );
}

export async function checkHadoop(
  settings: SyncSettings,
  journal: Journal<NodeJournal> | undefined,
): Promise<Finding[]> {
  const servers = await diagnose(settings.access);
  // Without the journal, the RM's figure may be an echo.
  if (!journal || servers.some(({ name }) => name === 'resource-manager')) return servers;

  // Told the cluster's size, it does not keep its first round for finding that out.
  const sync = new NodeSync({ ...settings, nodes: 1 }, journal, { emit() {}, record() {}, decommission() {} });
  if (sync.status.state !== 'off') await sync.reconcile(() => NOTHING_DESIRED, 'watch');
  const { floor, capacity } = sync.status;
  return [
    { name: 'resource-manager', ...checkSync(sync.status) },
    ...servers,
    ...(floor && capacity ? [{ name: 'floor', ...checkFloor(floor, capacity) }] : []),
  ];
}

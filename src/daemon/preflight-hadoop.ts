import { exceeds, type Floor, type Resources, type SyncSettings } from '../model/plan.js';
import type { SyncStatus } from '../model/status.js';
import type { JournalFile } from '../state/journal-file.js';
import { formatSize } from '../telemetry/describe-event.js';
import { diagnose } from '../yarn/diagnosis.js';
import { NodeSync } from '../yarn/node-sync.js';
import { NO_WISHES } from '../yarn/preemptor.js';
import { type Finding, fail, type Outcome, ok, warn } from './finding.js';

function checkSync({ state, error, warning, nodeId, resourceManager, reported }: SyncStatus): Outcome {
  if (state === 'off')
    return warn('none configured, so the node is never resized', 'set yarn.confDir or yarn.resourceManagers');
  if (warning) return warn(warning);
  if (reported) return ok(`${resourceManager} has ${formatSize(reported)} for ${nodeId}`);
  return fail(
    error ?? 'no answer',
    nodeId ? 'check yarn.resourceManagers' : 'start the NodeManager, or check yarn.nodeManager',
  );
}

function checkFloor({ size, largestRequest }: Floor, capacity: Resources): Outcome {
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
    'on some nodes at least, set yarn.minimumOffer to the largest container, and lower ' +
      'yarn.scheduler.maximum-allocation-mb and -vcores to it',
  );
}

export async function checkHadoop(settings: SyncSettings, journal: JournalFile | undefined): Promise<Finding[]> {
  const servers = await diagnose(settings.access);
  // Without the journal, the RM's figure may be an echo.
  if (!journal || servers.some(({ name }) => name === 'resource-manager')) return servers;

  // Told the cluster's size, it does not keep its first round for finding that out.
  const sync = new NodeSync({ ...settings, nodes: 1 }, journal, () => {});
  if (sync.status.state !== 'off') await sync.reconcile(() => NO_WISHES, 'watch');
  const { floor, capacity } = sync.status;
  return [
    { name: 'resource-manager', ...checkSync(sync.status) },
    ...servers,
    ...(floor && capacity ? [{ name: 'floor', ...checkFloor(floor, capacity) }] : []),
  ];
}

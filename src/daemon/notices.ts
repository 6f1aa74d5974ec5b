import type { Status } from '../model/status.js';
import type { Log } from '../telemetry/log.js';

/** Logs each lasting condition once, when it begins or changes. */
export function announce({ sensor, cgroups, yarn, adoption, journalError }: Status, log: Log): void {
  const passedOver = sensor.passedOver.length > 0 ? ` (${sensor.passedOver.join('; ')})` : '';
  log.notify('sensor', passedOver ? 'warn' : 'info', `the CPU sensor is ${sensor.name}${passedOver}`);

  const roots = cgroups.podRoots.join(', ');
  log.notify('pods', 'info', roots ? `protecting every pod under ${roots}` : 'there is no pod root cgroup yet');
  if (cgroups.refusal) log.notify('cgroup', 'error', `YARN’s cgroup is left alone: ${cgroups.refusal}`);
  else log.notify('cgroup', 'info', cgroups.yarn ? `YARN’s cgroup is ${cgroups.yarn}` : 'YARN has no cgroup yet');
  log.notify('journal', 'error', journalError && `${journalError}; nothing new is changed until it can be`);

  if (yarn.state === 'off')
    log.notify('sync', 'info', 'no ResourceManager is configured, so the node is never resized');
  else if (yarn.error) log.notify('sync', 'warn', `the node’s size is not in sync: ${yarn.error}`);
  else if (yarn.resourceManager) log.notify('sync', 'info', `the node is ${yarn.nodeId} at ${yarn.resourceManager}`);

  log.notify('minimum', 'warn', yarn.warning);

  const { idleReason, nodeManagerPid } = adoption;
  if (idleReason) log.notify('adoption', nodeManagerPid ? 'warn' : 'info', `containers are not adopted: ${idleReason}`);
  else if (nodeManagerPid)
    log.notify('adoption', 'info', `adopting the containers of the NodeManager, pid ${nodeManagerPid}`);
}

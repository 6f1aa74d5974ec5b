import type { KubeStatus } from '../model/kube.js';
import type { Status } from '../model/status.js';
import { STALE_POOL, YIELDING } from '../telemetry/fleet-summary.js';
import type { Log } from '../telemetry/log.js';

function announceKubernetes(status: KubeStatus, log: Log): void {
  const { state, error, nodeName, policy, problems, pool } = status;
  if (state === 'off')
    log.notify('kubernetes', 'info', 'no Kubernetes API is configured, so all pods are treated alike');
  else if (error) log.notify('kubernetes', 'warn', `going by the last known state of Kubernetes: ${error}`);
  else if (state === 'connected')
    log.notify('kubernetes', 'info', `watching ${nodeName}; the policy is ${policy ?? 'none'}`);
  log.notify('inputs', 'error', problems.join('. ') || null);
  log.notify('koordlet', 'warn', status.koordletWarning);
  log.notify('writes', 'warn', status.writeError && `Kubernetes cannot be written to: ${status.writeError}`);
  log.notify('pool', 'error', pool?.isStale ? STALE_POOL : null);
}

/** Logs each lasting condition once, when it begins or changes. */
export function announce(
  { sensor, cgroups, yarn, adoption, journalError, kubernetes, cpuset, network }: Status,
  log: Log,
): void {
  const passedOver = sensor.passedOver.length > 0 ? ` (${sensor.passedOver.join('; ')})` : '';
  log.notify('sensor', passedOver ? 'warn' : 'info', `the CPU sensor is ${sensor.name}${passedOver}`);

  const roots = cgroups.podRoots.join(', ');
  log.notify('pods', 'info', roots ? `protecting every pod under ${roots}` : 'there is no pod root cgroup yet');
  if (cgroups.refusal) log.notify('cgroup', 'error', `YARN’s cgroup is left alone: ${cgroups.refusal}`);
  else log.notify('cgroup', 'info', cgroups.yarn ? `YARN’s cgroup is ${cgroups.yarn}` : 'YARN has no cgroup yet');
  log.notify('journal', 'error', journalError && `${journalError}; nothing new is changed until it can be`);

  if (yarn.state === 'off')
    log.notify('sync', 'info', 'no ResourceManager is configured, so the node is never resized');
  else if (yarn.state === 'yielding') log.notify('sync', 'error', YIELDING);
  else if (yarn.error) log.notify('sync', 'warn', `the node’s size is not in sync: ${yarn.error}`);
  else if (yarn.resourceManager) log.notify('sync', 'info', `the node is ${yarn.nodeId} at ${yarn.resourceManager}`);

  log.notify('minimum', 'warn', yarn.warning);

  log.notify(
    'cpuset',
    'warn',
    cpuset?.idleReason ? `YARN’s cpuset is left alone: ${cpuset.idleReason}` : (cpuset?.error ?? null),
  );
  log.notify('network', 'warn', network?.idleReason ? `YARN’s egress is not shaped: ${network.idleReason}` : null);

  announceKubernetes(kubernetes, log);

  const { idleReason, nodeManagerPid } = adoption;
  if (idleReason) log.notify('adoption', nodeManagerPid ? 'warn' : 'info', `containers are not adopted: ${idleReason}`);
  else if (nodeManagerPid)
    log.notify('adoption', 'info', `adopting the containers of the NodeManager, pid ${nodeManagerPid}`);
}

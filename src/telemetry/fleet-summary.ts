import type { Status } from '../model/status.js';
import { formatBytes, formatPercent, MIB } from '../model/units.js';
import { formatSize } from './describe-event.js';

export const STALE_POOL = 'Koordinator’s batch pool reads zero, so no new containers are placed';
export const YIELDING = 'yarn-operator is resizing this node, so the ResourceManager is sent nothing';
// Smaller changes of the limit are not worth a write.
const LIMIT_STEP_BYTES = 256 * MIB;

/** What an operator should act on. */
export function problemsIn(status: Status): string[] {
  const { ready, cgroups, journalError, reloadError, cpu, cpuset, yarn, kubernetes } = status;
  return [
    !ready && 'the control loop has stalled',
    cgroups.refusal && `YARN’s cgroup is left alone: ${cgroups.refusal}`,
    journalError,
    reloadError && `the configuration was not reloaded: ${reloadError.split('\n')[0]}`,
    cpu.contested && 'another program keeps overwriting YARN’s CPU settings',
    cpuset?.error,
    yarn.state === 'yielding' && YIELDING,
    kubernetes.pool?.isStale && STALE_POOL,
    ...kubernetes.problems,
    kubernetes.koordletWarning,
  ].filter((problem): problem is string => Boolean(problem));
}

/** The status of a ColocationNode. It leaves out whatever changes by the second. */
export function summaryOf(status: Status): object {
  const { version, mode, cpu, memory, yarn, kubernetes, offerShare } = status;
  const problems = [...problemsIn(status), ...[yarn.error, kubernetes.error].flatMap((error) => error ?? [])];
  const limitBytes = memory?.limitBytes ? Math.ceil(memory.limitBytes / LIMIT_STEP_BYTES) * LIMIT_STEP_BYTES : null;
  return {
    version,
    mode,
    health: problems.length > 0 ? 'Degraded' : 'Healthy',
    problems,
    ...(kubernetes.policy ? { policy: kubernetes.policy } : {}),
    cpu: { limit: cpu.limitCores === null ? 'none' : cpu.limitCores.toFixed(1), ceiling: cpu.target.name },
    ...(memory
      ? { memory: { limit: limitBytes ? formatBytes(limitBytes) : 'none', ceiling: memory.target.name } }
      : {}),
    offer: yarn.offer ? formatSize(yarn.offer) : offerShare === null ? 'undecided' : formatPercent(offerShare),
  };
}

/** For Kubernetes Events. `pod` is a cgroup's path. */
export function harmsIn({ mode, cpu, memory, disk }: Status): { pod: string; reason: string; message: string }[] {
  const outcome = (action: string): string => (mode === 'observe' ? 'the mode is observe, so nothing is done' : action);
  return [
    ...cpu.verdicts.map(({ pod, harm }) => ({
      pod,
      reason: 'YarnCpuPressure',
      message: `YARN took ${formatPercent(harm)} of this pod’s CPU time; ${outcome('YARN is throttled')}`,
    })),
    ...(memory?.verdicts ?? []).map(({ pod }) => ({
      pod,
      reason: 'YarnMemoryPressure',
      message: `YARN’s memory pushed this pod’s data out of the cache; ${outcome('YARN is made to give some back')}`,
    })),
    ...disk.devices.flatMap(({ device, verdicts }) =>
      verdicts.map(({ pod }) => ({
        pod,
        reason: 'YarnDiskPressure',
        message: `this pod is slow on ${device}, which YARN keeps busy; ${outcome('YARN is capped')}`,
      })),
    ),
  ];
}

import { windowNameOf, windowsOf } from '../../config/schedules.js';
import { operatorsKubeconfig } from '../../config/settings.js';
import { readWorkloads, type Workload } from '../../config/tide.js';
import { KubeApi } from '../../kube/client/api.js';
import { type Level, levelAt } from '../../kube/scaling/policy/levels.js';
import { findScaleTarget, type ScaleTarget } from '../../kube/scaling/workloads.js';
import { codeOf, messageOf, UsageError } from '../../model/errors.js';
import type { Command } from '../command.js';

const nearest = ({ least, most }: ScaleTarget, replicas: number): number => Math.max(least, Math.min(most, replicas));

function describe(target: ScaleTarget, { replicas, reason }: Level, isDry: boolean): string {
  const value = nearest(target, replicas);
  const verb = value === target.value ? 'stays at' : `${isDry ? 'would go' : 'goes'} from ${target.value} to`;
  return `${target.name} ${verb} ${value} ${reason}${value === replicas ? '' : `; the HPA does not allow ${replicas}`}`;
}

/** It goes by the present alone, so a run that was missed, or repeated, does no harm. */
export const command: Command = async ({ config, flags, operands: [file] }) => {
  if (!file) throw new UsageError('tide needs a file of workloads, as in "tide workloads.yaml"');
  const { schedules = [] } = config;
  const isRestore = 'restore' in flags;
  const workloads = readWorkloads(file, isRestore ? undefined : schedules);
  const api = new KubeApi(operatorsKubeconfig(config));
  const nowMs = Date.now();
  const isDry = flags['dry-run'] ?? false;

  const scale = async (workload: Workload): Promise<string> => {
    const during = new Map(Object.entries(workload.during).map(([name, count]) => [windowNameOf(name), count]));
    const level = levelAt({ replicas: workload.replicas, during }, windowsOf(schedules, nowMs), nowMs);
    const target = await findScaleTarget(api, workload);
    const value = nearest(target, level.replicas);
    if (value !== target.value && !isDry) await target.set(value);
    return describe(target, level, isDry);
  };

  const restore = async (workload: Workload): Promise<string> => {
    const target = await findScaleTarget(api, workload).catch((error: unknown) => {
      if (codeOf(error) !== 'HTTP_404') throw error;
    });
    if (target?.original === undefined) return 'nothing to restore';
    if (!isDry) await target.release(nearest(target, target.original));
    return describe(target, { replicas: target.original, reason: 'as before the tide' }, isDry);
  };

  let status = 0;
  for (const workload of workloads) {
    const name = `${workload.kind} ${workload.namespace}/${workload.name}`;
    try {
      console.log(`${name}: ${await (isRestore ? restore : scale)(workload)}`);
    } catch (error) {
      // The others still need their turn.
      console.error(`cotenant: ${name}: ${messageOf(error)}`);
      status = 1;
    }
  }
  return status;
};

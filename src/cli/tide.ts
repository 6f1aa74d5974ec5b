import { windowNameOf, windowsOf } from '../config/schedules.js';
import { operatorsKubeconfig } from '../config/settings.js';
import { readTidePlan, type Workload } from '../config/tide.js';
import { KubeApi } from '../kube/api.js';
import { findDial } from '../kube/scaling.js';
import { messageOf, UsageError } from '../model/errors.js';
import { parseDuration } from '../model/units.js';
import { delayedLevel, levelAt } from '../policy/tide.js';
import type { Command } from './command.js';

/** It goes by the present alone, so a run that was missed, or repeated, does no harm. */
export const command: Command = async ({ config, flags, operands: [file] }) => {
  if (!file) throw new UsageError('tide needs a file of workloads, as in "tide workloads.yaml"');
  const { schedules = [] } = config;
  const { delay, workloads } = readTidePlan(file, schedules);
  const [api, nowMs] = [new KubeApi(operatorsKubeconfig(config)), Date.now()];

  const scale = async (workload: Workload): Promise<string> => {
    const during = new Map(Object.entries(workload.during).map(([name, count]) => [windowNameOf(name), count]));
    const { replicas, reason } = delayedLevel(
      (atMs) => levelAt({ replicas: workload.replicas, during }, windowsOf(schedules, atMs), atMs),
      nowMs,
      parseDuration(delay),
    );
    const dial = await findDial(api, workload);
    const value = Math.max(dial.least, Math.min(dial.most, replicas));
    if (value !== dial.value && !flags['dry-run']) await dial.set(value);
    const verb = value === dial.value ? 'stays at' : `${flags['dry-run'] ? 'would go' : 'goes'} from ${dial.value} to`;
    return `${dial.name} ${verb} ${value} ${reason}${value === replicas ? '' : `; the HPA does not allow ${replicas}`}`;
  };

  let status = 0;
  for (const workload of workloads) {
    const name = `${workload.kind} ${workload.namespace}/${workload.name}`;
    try {
      console.log(`${name}: ${await scale(workload)}`);
    } catch (error) {
      // The others still need their turn.
      console.error(`cotenant: ${name}: ${messageOf(error)}`);
      status = 1;
    }
  }
  return status;
};

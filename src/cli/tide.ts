import { windowNameOf, windowsOf } from '../config/schedules.js';
import { operatorsKubeconfig } from '../config/settings.js';
import { readWorkloads, type Workload } from '../config/tide.js';
import { KubeApi } from '../kube/api.js';
import { type Dial, findDial } from '../kube/scaling.js';
import { codeOf, messageOf, UsageError } from '../model/errors.js';
import { type Level, levelAt } from '../policy/tide.js';
import type { Command } from './command.js';

const nearest = ({ least, most }: Dial, replicas: number): number => Math.max(least, Math.min(most, replicas));

function describe(dial: Dial, { replicas, reason }: Level, isDry: boolean): string {
  const value = nearest(dial, replicas);
  const verb = value === dial.value ? 'stays at' : `${isDry ? 'would go' : 'goes'} from ${dial.value} to`;
  return `${dial.name} ${verb} ${value} ${reason}${value === replicas ? '' : `; the HPA does not allow ${replicas}`}`;
}

/** It goes by the present alone, so a run that was missed, or repeated, does no harm. */
export const command: Command = async ({ config, flags, operands: [file] }) => {
  if (!file) throw new UsageError('tide needs a file of workloads, as in "tide workloads.yaml"');
  const { schedules = [] } = config;
  const isRestore = 'restore' in flags;
  const workloads = readWorkloads(file, isRestore ? undefined : schedules);
  const [api, nowMs, isDry] = [new KubeApi(operatorsKubeconfig(config)), Date.now(), flags['dry-run'] ?? false];

  const scale = async (workload: Workload): Promise<string> => {
    const during = new Map(Object.entries(workload.during).map(([name, count]) => [windowNameOf(name), count]));
    const level = levelAt({ replicas: workload.replicas, during }, windowsOf(schedules, nowMs), nowMs);
    const dial = await findDial(api, workload);
    const value = nearest(dial, level.replicas);
    if (value !== dial.value && !isDry) await dial.set(value);
    return describe(dial, level, isDry);
  };

  const restore = async (workload: Workload): Promise<string> => {
    const dial = await findDial(api, workload).catch((error: unknown) => {
      if (codeOf(error) !== 'HTTP_404') throw error;
    });
    if (dial?.original === undefined) return 'nothing to restore';
    if (!isDry) await dial.release(nearest(dial, dial.original));
    return describe(dial, { replicas: dial.original, reason: 'as before the tide' }, isDry);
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

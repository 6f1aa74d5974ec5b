import { dirname } from 'node:path';
import type { Config } from '../../config/schema.js';
import { readCores } from '../../kernel/cpu-layout.js';
import { messageOf } from '../../model/errors.js';
import { formatIds } from '../../model/id-list.js';
import { type Finding, fail, type Outcome, ok, warn } from '../../model/interfaces/finding.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import { ONE_NODE } from './numa-binder.js';
import { cpusOf, freeCores } from './policy/cores.js';
import { readPins } from './sensors/kubelet-pins.js';
import { cpusetDisabledReason, usesCpuset } from './task.js';
import { readEffective } from './writer/files.js';

function checkPinned(file: string, given: number[]): Outcome {
  try {
    const { policy, cpus } = readPins(file);
    if (policy !== 'static') return warn(`kubelet’s CPU policy is ${policy}`, 'start it with cpuManagerPolicy: static');
    const free = cpusOf(freeCores(readCores(), given, cpus));
    return ok(`pods have ${formatIds(cpus) || 'none'}, which leaves YARN ${formatIds(free)}`);
  } catch (error) {
    return fail(messageOf(error), 'set cpuset.kubeletState, and let the daemon see its directory');
  }
}

function checkThrottle(bufferCores: number, given: number[]): Outcome {
  const { length } = freeCores(readCores(), given, []);
  const detail = `${length} physical cores, with a buffer of ${bufferCores}`;
  return length > 2 * bufferCores ? ok(detail) : warn(detail, 'that idles half of the node; lower cpuset.bufferCores');
}

export function checkCpuset(
  hierarchies: Hierarchies,
  topology: Topology,
  config: Config,
  hasKoordinator: boolean,
): Finding[] {
  const name = 'cpuset';
  if (!usesCpuset(config)) return [{ name, ...ok('off (cpuset.avoidPinned, throttle and numa are false)') }];
  const refusal = cpusetDisabledReason(hierarchies, topology, hasKoordinator);
  if (refusal || !hierarchies.cpuset) return [{ name, ...warn(`left alone: ${refusal}`) }];
  const { cpuset } = hierarchies;
  const [given = [], mems = []] = (['cpus', 'mems'] as const).map((list) =>
    readEffective(cpuset, dirname(topology.yarnPath), list),
  );
  const { avoidPinned, kubeletState, throttle, bufferCores, numa } = config.cpuset;
  const nodes = mems.length > 1 ? ok(`containers are bound to the nodes ${formatIds(mems)}`) : warn(ONE_NODE);
  return [
    { name, ...ok(`v${cpuset.version}, with the CPUs ${formatIds(given)}`) },
    ...(avoidPinned ? [{ name: 'pinned-cpus', ...checkPinned(kubeletState, given) }] : []),
    ...(throttle ? [{ name: 'cpuset-throttle', ...checkThrottle(bufferCores, given) }] : []),
    ...(numa ? [{ name: 'numa', ...nodes }] : []),
  ];
}

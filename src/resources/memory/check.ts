import type { Config } from '../../config/schema.js';
import type { Threshold } from '../../model/eviction.js';
import { fail, type Outcome, ok, warn } from '../../model/interfaces/finding.js';
import type { Hierarchies, Topology } from '../../model/topology.js';
import { formatBytes, monotonicMs } from '../../model/units.js';
import { MEMORY } from './driver.js';
import { MemoryFiles } from './files.js';
import { LIMIT_DISABLED } from './model.js';
import { reserveOf } from './policy/headroom.js';
import { NodeMemoryReader } from './sensors/node-memory.js';

export function checkHeadroom(
  { memory }: Hierarchies,
  topology: Topology,
  config: Config,
  { found, warning }: { found: Threshold[]; warning: string | null },
): Outcome {
  const reader = new NodeMemoryReader(memory);
  reader.setTopology(topology);
  const node = reader.read(monotonicMs());
  reader.close();
  if (!node) return fail('the node’s memory cannot be read', 'mount /proc and the memory controller');
  const settings = { ...MEMORY.settings(config), controlLimits: { thresholds: found } };
  const { bytes, headroomBytes, thresholds } = reserveOf(settings, node);

  const given = thresholds.map((threshold) => `${threshold.owner}’s ${formatBytes(threshold.bytes)}`).join(', ');
  const beneath = given
    ? `${formatBytes(bytes - headroomBytes)} for the highest eviction threshold (${given})`
    : '0 for eviction thresholds (none is known)';
  const source = topology.memoryLimit ? `the limit of ${topology.memoryLimit.path}` : 'the machine';
  const detail =
    `${formatBytes(node.totalBytes)} (${source}) − ${formatBytes(headroomBytes)} of headroom − ${beneath} = ` +
    `${formatBytes(Math.max(0, node.totalBytes - bytes))} for pods, YARN and the system; ${formatBytes(node.availableBytes)} is available now`;
  if (warning) return warn(`${detail}; ${warning}`, 'check memory.kubeletConfig, or set memory.kubeletThreshold');
  return bytes > node.totalBytes / 2
    ? warn(detail, 'that keeps over half of the node free; check memory.headroom')
    : ok(detail);
}

export function checkMemoryLimit({ memory }: Hierarchies, { yarn, yarnPath }: Topology): Outcome {
  const files = memory && yarn ? MemoryFiles.open(memory, yarn.path) : undefined;
  if (!files && memory && !yarn) return ok(`decided once ${yarnPath} exists`);
  if (!files) {
    const fix = 'containers are still evicted; for the milder steps, set yarn.nodemanager.resource.memory.enabled';
    return warn(LIMIT_DISABLED.noCgroup, fix);
  }
  const isElastic = files.isElastic();
  files.close();
  const reclaim = files.canReclaim ? `${files.names.reclaim} reclaims its cache` : 'only the limit reclaims its cache';
  return ok(`${isElastic ? LIMIT_DISABLED.elastic : `${files.names.limit} limits YARN`}; ${reclaim}`);
}

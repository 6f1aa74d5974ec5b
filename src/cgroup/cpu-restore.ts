import { isDeepStrictEqual } from 'node:util';
import { type CpuOriginals, coresOf } from '../model/settings.js';
import type { Hierarchy } from '../model/topology.js';
import { CpuFiles } from './cpu-files.js';

/**
 * Puts back one cgroup's settings. Its quota stays within `mostCores`. Returns whether it wrote any;
 * a cgroup that has gone needs none.
 */
export function restoreCpu(cpu: Hierarchy, originals: CpuOriginals, mostCores = Number.POSITIVE_INFINITY): boolean {
  const files = CpuFiles.open(cpu, originals);
  if (!files) return false;
  try {
    const { bandwidth: own, priority } = originals;
    const bandwidth = mostCores < coresOf(own) ? files.bandwidthFor(mostCores, own.periodUs) : own;
    const priorityDiffers = priority !== undefined && files.readPriority() !== priority;
    if (priorityDiffers) files.writePriority(priority);
    const bandwidthDiffers = !isDeepStrictEqual(files.readBandwidth(), bandwidth);
    if (bandwidthDiffers) files.writeBandwidth(bandwidth);
    return priorityDiffers || bandwidthDiffers;
  } finally {
    files.close();
  }
}

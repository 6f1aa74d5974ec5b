import { isDeepStrictEqual } from 'node:util';
import type { CpuOriginals } from '../model/settings.js';
import type { Hierarchy } from '../model/topology.js';
import { CpuFiles } from './cpu-files.js';

/** Puts back one cgroup's settings. Returns whether it wrote any; a cgroup that has gone needs none. */
export function restoreCpu(cpu: Hierarchy, originals: CpuOriginals): boolean {
  const files = CpuFiles.open(cpu, originals);
  if (!files) return false;
  try {
    const { bandwidth, priority } = originals;
    const priorityDiffers = priority !== undefined && files.readPriority() !== priority;
    if (priorityDiffers) files.writePriority(priority);
    const bandwidthDiffers = !isDeepStrictEqual(files.readBandwidth(), bandwidth);
    if (bandwidthDiffers) files.writeBandwidth(bandwidth);
    return priorityDiffers || bandwidthDiffers;
  } finally {
    files.close();
  }
}

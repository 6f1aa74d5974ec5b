import { basename } from 'node:path';
import { lineage } from '../../model/topology.js';

// How kubelet and the container runtimes name cgroups.

const ROOT = /^(kubepods|(.+-)?kubepods\.slice)$/;
const TIER = /^(burstable|besteffort|(.+-)?kubepods-(burstable|besteffort)\.slice)$/;
// The tail appears where the runtime uses cgroupfs under a systemd kubelet: each container then stands alone.
const SYSTEMD_POD = /(?:^|-)kubepods-(?:burstable-|besteffort-)?pod([^.:-]+)\.slice(?::.+)?$/;
const CGROUPFS_POD = /^pod(.+)$/;

export function isPodRoot(path: string): boolean {
  return ROOT.test(basename(path));
}

export function isPodTier(path: string): boolean {
  return TIER.test(basename(path));
}

export const isBestEffort = (podPath: string): boolean => /\/besteffort\/|kubepods-besteffort[.-]/.test(podPath);

/** The UID, if this is a pod's own cgroup. A bare `pod…` counts only below a pod root. */
export function podUidOf(path: string, configuredRoot?: string): string | undefined {
  const name = basename(path);
  const systemd = SYSTEMD_POD.exec(name)?.[1];
  if (systemd) return systemd.replaceAll('_', '-');
  const uid = CGROUPFS_POD.exec(name)?.[1];
  const isRoot = (above: string): boolean => above === configuredRoot || isPodRoot(above);
  return uid && lineage(path).slice(0, -1).some(isRoot) ? uid : undefined;
}

/** The pod's cgroup that this one is, or is in. */
export function enclosingPod(path: string, configuredRoot?: string): string | undefined {
  return lineage(path).find((above) => podUidOf(above, configuredRoot) !== undefined);
}

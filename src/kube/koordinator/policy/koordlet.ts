import type { KoordinatorSettings } from '../../../model/kube.js';

const UNDER_BEST_EFFORT = /\/(?:besteffort|[^/]*kubepods-besteffort\.slice)(\/.+)$/;

export const KOORDLET_OWNS_CPUSET = 'koordlet writes every cpuset beneath the BestEffort pods’ cgroup';

export const isUnderBestEffort = (path: string): boolean => UNDER_BEST_EFFORT.test(path);

/** koordlet takes any other use for online load, and squeezes training pods to make room for it. */
export function koordletWarningFor({ batchApplications }: KoordinatorSettings, yarnPath: string): string | null {
  const [, relative] = UNDER_BEST_EFFORT.exec(yarnPath) ?? [];
  if (relative && batchApplications.includes(relative)) return null;
  const lack = relative
    ? 'declare it in host-application-config, with qos BE and the base KubepodsBesteffort'
    : 'move it under the BestEffort pods’ cgroup, and declare it in host-application-config';
  return `koordlet counts ${yarnPath} as online load; ${lack}`;
}

/** By its command line. `BEMemoryEvict` is an alpha gate, so it is off unless it is named, or all of those are. */
export function evictsForMemory(argv: readonly string[]): boolean {
  const lists = argv.flatMap((arg, at) => {
    const [flag, list] = /^--?feature-gates(?:=(.*))?$/s.exec(arg) ?? [];
    return flag ? (list ?? argv[at + 1] ?? '') : [];
  });
  const gates = lists.flatMap((list) => list.split(',')).map((pair) => pair.split('=').map((part) => part.trim()));
  const settingOf = (name: string): string | undefined => gates.findLast(([gate]) => gate === name)?.[1];
  return /^(1|t|true)$/i.test(settingOf('BEMemoryEvict') ?? settingOf('AllAlpha') ?? '');
}

export const COVERED_RESOURCES = ['cpu', 'memory', 'disk'] as const;

export type CoveredResource = (typeof COVERED_RESOURCES)[number];

export interface Coverage {
  /** The containers that the NodeManager says are running. */
  listed: number;
  /** Those of them that are in YARN's cgroup for each resource, or are observed. Disks are left out if they are not to be protected. */
  governed: Partial<Record<CoveredResource, number>>;
}

export interface CoverageStatus {
  /** Null while the NodeManager does not list its containers. */
  containers: Coverage | null;
  error: string | null;
}

const HADOOP_KEYS = {
  cpu: 'yarn.nodemanager.resource.cpu.enabled',
  memory: 'yarn.nodemanager.resource.memory.enabled',
  disk: 'yarn.nodemanager.resource.disk.enabled',
};

export const describeCoverage = ({ listed, governed }: Coverage): string =>
  `${listed} running; ${Object.entries(governed)
    .map(([resource, count]) => `${resource} ${count}`)
    .join(', ')} covered`;

/** Undefined if there is none. It has no counts, since the log would repeat it at each change of them. */
export function describeGap(
  { listed, governed }: Coverage,
  whyNotAdopted: string | null,
): { detail: string; fix: string } | undefined {
  const short = COVERED_RESOURCES.filter((resource) => (governed[resource] ?? listed) < listed);
  if (short.length === 0) return undefined;
  const cause = whyNotAdopted
    ? `they are not adopted: ${whyNotAdopted}`
    : 'they run under Docker without a cgroup handler, in a cgroup that is not cgroups.yarn, or without the controller';
  const keys = short.map((resource) => HADOOP_KEYS[resource]).join(' and ');
  return {
    detail: `running containers are neither seen nor limited for ${short.join(', ')}; ${cause}`,
    fix: `${whyNotAdopted ? 'let the daemon adopt them' : 'correct cgroups.yarn'}, or use LinuxContainerExecutor with ${keys}`,
  };
}

import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf } from '../../model/errors.js';
import {
  type CgroupHints,
  type Hierarchies,
  type Hierarchy,
  isWithin,
  lineage,
  type PodCgroup,
  type Topology,
} from '../../model/topology.js';
import { readBandwidth } from '../controllers/cpu-files.js';
import { cgroupOf } from '../membership.js';
import { childrenOf, fileOf, inodeOf, isContainer, isOpenToOthers, isPopulated } from '../tree.js';
import { findMemoryLimit, sizeNode } from './node-size.js';
import { enclosingPod, isPodRoot, isPodTier, podUidOf } from './pod-paths.js';
import { whyRefused } from './proposal.js';
import { ScanMemo } from './scan-memo.js';
import { describeYarn } from './yarn-cgroup.js';

const DEFAULT_YARN = '/hadoop-yarn';
const SEARCH_LEVELS = 8;

interface Found {
  pods: PodCgroup[];
  /** Every cgroup above the pods. */
  directories: string[];
}

const mayBeYarns = (path: string, { yarn, proposedYarn }: CgroupHints): boolean =>
  lineage(path).some((above) => [yarn, proposedYarn, '/yarn'].includes(above) || above.endsWith(DEFAULT_YARN));

/** Skips what other users own, or may write in within YARN: a job could name a directory like a pod, or on v1 rename one. */
function search(
  cpu: Hierarchy,
  hints: CgroupHints,
  memo: ScanMemo,
  path = '/',
  found: Found = { pods: [], directories: [] },
): Found {
  const known = memo.pods.get(path);
  if (known) found.pods.push(known);
  if (known || isContainer(path)) return found;
  const stat = statSync(fileOf(cpu, path), { throwIfNoEntry: false });
  if (!stat || (stat.uid !== 0 && stat.uid !== process.geteuid?.() && path !== '/')) return found;
  const uid = podUidOf(path, hints.pods);
  if (uid) {
    const pod = { path, inode: stat.ino, uid };
    found.pods.push(pod);
    memo.pods.set(path, pod);
  } else if (lineage(path).length <= SEARCH_LEVELS) {
    found.directories.push(path);
    const children = path !== '/' && isOpenToOthers(stat) && mayBeYarns(path, hints) ? [] : childrenOf(cpu, path);
    for (const child of children) search(cpu, hints, memo, child, found);
  }
  return found;
}

/** The usual place that has the most running containers. An earlier set-up may have left another one behind. */
function findYarn(cpu: Hierarchy, directories: string[], podRoots: string[], lastYarn: string | undefined): string {
  const tiers = directories.filter((path) => isPodTier(path) && podRoots.some((root) => isWithin(path, root)));
  const parents = ['/', ...tiers, ...podRoots, ...podRoots.map((root) => dirname(root))];
  const candidates = new Set([...parents.map((parent) => join(parent, DEFAULT_YARN)), '/yarn']);
  const existing = [...candidates].filter((path) => inodeOf(cpu, path) !== undefined);
  if (existing.length < 2) return existing[0] ?? DEFAULT_YARN;
  const ranked = existing.map((path) => {
    const running = childrenOf(cpu, path).filter((child) => isContainer(child) && isPopulated(cpu, child));
    return { path, running: running.length, isLast: Number(path === lastYarn) };
  });
  return ranked.sort((a, b) => b.running - a.running || b.isLast - a.isLast)[0]?.path ?? DEFAULT_YARN;
}

function refusalOf(cpu: Hierarchy, path: string, found: Found, hints: CgroupHints): string | null {
  const podDirs = [...found.directories.filter(isPodRoot), ...found.pods.map((pod) => pod.path), hints.pods ?? '/'];
  const own = cgroupOf(process.pid, cpu);
  if (path === '/') return 'it is the root cgroup';
  if (isPodRoot(path) || isPodTier(path) || podDirs.some((pod) => isWithin(pod, path))) return 'it holds pods';
  if (enclosingPod(path, hints.pods)) return 'it is inside a pod';
  if (own !== undefined && isWithin(own, path)) return 'it holds this daemon';
  if (!readBandwidth(cpu, path) && inodeOf(cpu, path) !== undefined) {
    return 'it has no CPU quota file; enable the cpu controller in its parent’s cgroup.subtree_control';
  }
  return null;
}

function chooseYarn(
  hierarchies: Hierarchies,
  found: Found,
  podRoots: string[],
  hints: CgroupHints,
): Pick<Topology, 'yarnPath' | 'proposalRefusal'> {
  const { cpu } = hierarchies;
  const { proposedYarn: proposed } = hints;
  const usual = hints.yarn ?? findYarn(cpu, found.directories, podRoots, hints.lastYarn);
  if (hints.yarn || !proposed || proposed === usual) return { yarnPath: usual, proposalRefusal: null };
  const judge = (): string | null => {
    const isMissed = inodeOf(cpu, proposed) === undefined && inodeOf(cpu, usual) !== undefined;
    const refusal = refusalOf(cpu, proposed, found, hints) ?? whyRefused(hierarchies, proposed);
    return refusal ?? (isMissed ? `it does not exist, and ${usual} does` : null);
  };
  let why: string | null;
  try {
    why = judge();
  } catch (error) {
    // It may name a file, or be too long. One bad policy must not stop every node's scans.
    why = `it cannot be read as a cgroup (${codeOf(error)})`;
  }
  return why
    ? { yarnPath: usual, proposalRefusal: `cgroupPath ${proposed} is ignored: ${why}` }
    : { yarnPath: proposed, proposalRefusal: null };
}

/** Finds the pods and YARN. `directories` are the cgroups in which either may appear. */
export function discover(
  hierarchies: Hierarchies,
  hints: CgroupHints,
  memo = new ScanMemo(),
): { topology: Topology; directories: string[] } {
  const { cpu } = hierarchies;
  const found = search(cpu, hints, memo);
  const named = found.directories.filter((path) => (hints.pods ? path === hints.pods : isPodRoot(path)));
  const podRoots = named.filter((path) => !named.some((other) => other !== path && isWithin(path, other)));
  // With mismatched drivers, a pod's slice is empty and its containers are outside the pod root.
  const uids = new Set(found.pods.filter(({ path }) => isWithin(path, hints.pods ?? '/')).map(({ uid }) => uid));
  const pods = found.pods.filter(({ uid, path }) => uids.has(uid) && path !== hints.yarnPod);

  const { yarnPath, proposalRefusal } = chooseYarn(hierarchies, found, podRoots, hints);
  const refusal = refusalOf(cpu, yarnPath, found, hints);
  const holdsYarn = (path: string): boolean => isWithin(yarnPath, path) || isWithin(hints.yarnPod ?? yarnPath, path);
  const isGroup = (path: string): boolean => podRoots.some((root) => isWithin(path, root)) && !holdsYarn(path);
  // Thousands of pods share a few parents.
  const parents = new Set(pods.map(({ path }) => dirname(path)));
  const groupAbove = new Map([...parents].map((parent) => [parent, lineage(parent).find(isGroup)]));
  const podGroups = [...new Set(pods.map(({ path }) => groupAbove.get(dirname(path)) ?? path))];

  const yarn = refusal ? null : describeYarn(hierarchies, yarnPath, hints, memo);
  const tenants = [...podRoots, ...podGroups];
  const shared = lineage(dirname(yarnPath)).filter((path) => tenants.every((tenant) => isWithin(tenant, path)));
  const node = sizeNode(hierarchies, shared);
  const memoryLimit = findMemoryLimit(hierarchies, shared, yarnPath);
  const directories = [...new Set([...found.directories, ...(yarn ? [yarnPath] : [])])];
  const { nodeManagerPath } = hints;
  const topology = { podRoots, pods, podGroups, yarnPath, yarn, refusal, proposalRefusal, node, memoryLimit };
  return { topology: nodeManagerPath ? { ...topology, nodeManagerPath } : topology, directories };
}

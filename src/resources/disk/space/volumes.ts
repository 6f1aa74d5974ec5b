import { stat, statfs } from 'node:fs/promises';
import { readProc } from '../../../kernel/processes.js';
import type { KubeletStorage, SpaceThresholds } from '../../../model/kube.js';
import type { Amount } from '../../../model/units.js';
import type { Gauge } from '../policy/space.js';

// Containers make far fewer files than bytes, so a size for `disk.reserve` says nothing of inodes.
const INODE_RESERVE = { fraction: 0.02 };

/** One of kubelet's file systems. */
export interface Volume extends SpaceThresholds {
  /** As the daemon reaches it. */
  dir: string;
  device: number;
  isShared: boolean;
}

export const onHost = (dir: string): string => dir.replace(/^\/proc\/\d+\/root/, '');

const deviceOf = (dir: string): Promise<number | undefined> =>
  stat(dir).then(
    ({ dev }) => dev,
    () => undefined,
  );

/** The runtime's directory, by the root of any container that runs: containerd's snapshots, or CRI-O's or Docker's layers. */
function imageDirOf(pid: number): string | undefined {
  const [, dir] =
    / - overlay .*[ ,]upperdir=([^,\s]*\/(?:snapshots|overlay2?))\//.exec(readProc(pid, 'mountinfo') ?? '') ?? [];
  return dir && `/proc/${pid}/root${dir}`;
}

/** Where images have no file system of their own, kubelet holds its own to their thresholds too. */
export async function findVolumes(
  { pid, rootDir, nodefs, imagefs }: KubeletStorage,
  yarnDirs: string[],
): Promise<Volume[]> {
  const yarnDevices = await Promise.all(yarnDirs.map(deviceOf));
  const volumes = new Map<number, Volume>();
  for (const [dir, { bytes, inodes }] of [[rootDir, nodefs] as const, [imageDirOf(pid) ?? rootDir, imagefs] as const]) {
    const device = await deviceOf(dir);
    if (device === undefined) continue;
    const same = volumes.get(device) ?? { dir, device, isShared: yarnDevices.includes(device), bytes: [], inodes: [] };
    volumes.set(device, { ...same, bytes: [...same.bytes, ...bytes], inodes: [...same.inodes, ...inodes] });
  }
  return [...volumes.values()];
}

/** Only for what kubelet has a threshold on. A file system such as btrfs has no count of inodes. */
export async function readGauges(volume: Volume, reserve: Amount): Promise<Gauge[]> {
  const { bsize, blocks, bavail, files, ffree } = await statfs(volume.dir);
  const figures = [
    { unit: 'bytes', total: blocks * bsize, available: bavail * bsize, kept: reserve },
    { unit: 'inodes', total: files, available: ffree, kept: INODE_RESERVE },
  ] as const;
  return figures.flatMap(({ unit, total, available, kept }) => {
    const sizeOf = (amount: Amount): number => Math.round('bytes' in amount ? amount.bytes : amount.fraction * total);
    if (total === 0 || volume[unit].length === 0) return [];
    const threshold = Math.max(...volume[unit].map(sizeOf));
    return { path: onHost(volume.dir), unit, available, threshold, reserve: sizeOf(kept), isShared: volume.isShared };
  });
}

import { isDeepStrictEqual } from 'node:util';
import type { DiskOriginals } from '../model/disk.js';
import { unlessGone } from '../model/errors.js';
import type { Hierarchy } from '../model/topology.js';
import { DiskFiles } from './disk-files.js';

/** Puts back one cgroup's caps. Returns whether it wrote any; a cgroup or a disk that has gone needs none. */
export function restoreDisk(blkio: Hierarchy, originals: DiskOriginals): boolean {
  const files = DiskFiles.open(blkio, originals);
  if (!files) return false;
  try {
    const present = unlessGone(() => files.readCaps()) ?? originals.caps;
    const changed = Object.keys({ ...present, ...originals.caps }).filter(
      (id) => !isDeepStrictEqual(present[id], originals.caps[id]),
    );
    for (const id of changed) unlessGone(() => files.writeLimits(id, originals.caps[id] ?? {}));
    return changed.length > 0;
  } finally {
    files.close();
  }
}

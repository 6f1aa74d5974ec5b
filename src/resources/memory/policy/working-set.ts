import type { Scan } from '../model.js';

// A list of files is kept in each checkpoint of a trace.
const MOST_SEEN = 1024;
// Two measures of the same data differ by the pod's code and its small files.
const AGREES = 0.9;

/** A pod's scans during one streak of thrashing. */
export interface Scans {
  sinceMs: number;
  atMs: number;
  first: Scan;
  latest: Scan;
  /** The first that showed the files which are open now. */
  sameFiles: Scan;
  /** Every file that was seen open, about what they come to, and the bytes read when the last new one appeared. */
  seen: { inodes: string[]; bytes: number; readBytes: number };
}

/**
 * A `known` size comes from a pod that is seen to go round the same data. `pending` is one whose open files would
 * fit, and that has not been round them yet. An `endless` pod has more than could be given, by every sign.
 * A size `isProven` if the pod's files agree with it: by the counters alone, what another pod once had in the cache is
 * not read for the first time, so a stream looks small.
 */
export type Estimate =
  { kind: 'known'; missingBytes: number; isProven: boolean } | { kind: 'pending' | 'unknown' | 'endless' };

function addFiles(seen: Scans['seen'], { files: { bytes, key }, readBytes }: Scan): Scans['seen'] {
  const open = key.split(',');
  const known = new Set(seen.inodes);
  const fresh = open.filter((inode) => !known.has(inode));
  if (bytes === 0 || fresh.length === 0 || seen.inodes.length >= MOST_SEEN) return seen;
  return { inodes: [...seen.inodes, ...fresh], bytes: seen.bytes + (bytes * fresh.length) / open.length, readBytes };
}

export function addScan(before: Scans | null, given: Scan, atMs: number): Scans {
  // A pod may be caught between closing its file and opening it again.
  const scan = before && given.files.bytes === 0 ? { ...given, files: before.latest.files } : given;
  const sameFiles = before?.sameFiles.files.key === scan.files.key ? before.sameFiles : scan;
  const seen = addFiles(before?.seen ?? { inodes: [], bytes: 0, readBytes: 0 }, scan);
  return { sinceMs: before?.sinceMs ?? atMs, atMs, first: before?.first ?? scan, latest: scan, sameFiles, seen };
}

/** All that the pod ever read for the first time, or else wrote. Its data cannot be larger. */
function touchedBytes({ readBytes, writtenBytes, refaultedBytes }: Scan, cacheBytes: number): number | undefined {
  if (refaultedBytes === undefined) return undefined;
  // A figure under the cache has missed something, such as a process that has ended.
  return [readBytes, readBytes + writtenBytes]
    .map((bytes) => bytes - refaultedBytes)
    .find((bytes) => bytes > cacheBytes);
}

/**
 * How much more cache would hold the pod's data. It has to be known beforehand: a pod that goes round its data
 * gains next to nothing until all of it fits, so evicting one container at a time cannot tell it from a stream.
 */
export function estimateMissing(scans: Scans, cacheBytes: number, mostBytes: number): Estimate {
  const { first, latest, sameFiles, seen } = scans;
  const fits = (bytes: number | undefined): bytes is number => bytes !== undefined && bytes - cacheBytes <= mostBytes;
  const touched = touchedBytes(latest, cacheBytes);
  const open = latest.files.bytes > cacheBytes ? latest.files.bytes : undefined;
  const readSince = latest.readBytes - first.readBytes;
  const readsNothingNew = (latest.refaultedBytes ?? 0) - (first.refaultedBytes ?? 0) > readSince / 2;
  const keepsItsFiles = sameFiles === first;
  // It has been through the files that it has closed, and through the open ones as far as their positions.
  const passedBytes = seen.bytes - latest.files.bytes + (latest.passedBytes ?? 0);

  // What was touched may include much that is no longer read, and an open file may be one shard of many.
  if (fits(touched) && readsNothingNew && touched >= AGREES * passedBytes) {
    const dataBytes = keepsItsFiles ? Math.min(touched, open ?? touched) : touched;
    const hasSeenAll = (keepsItsFiles && open !== undefined) || latest.readBytes - seen.readBytes >= dataBytes;
    const isProven = hasSeenAll && Math.min(dataBytes, seen.bytes) >= AGREES * Math.max(dataBytes, seen.bytes);
    // Its files will tell, once it has been round them.
    if (!isProven && seen.bytes > 0 && readSince < 3 * touched) return { kind: 'pending' };
    return { kind: 'known', missingBytes: dataBytes - cacheBytes, isProven };
  }
  // Two scans may catch a fast reader in the same one of several files.
  if (fits(open) && latest.readBytes - sameFiles.readBytes > (keepsItsFiles ? open : 3 * seen.bytes))
    return { kind: 'known', missingBytes: open - cacheBytes, isProven: keepsItsFiles };
  if (fits(open) && keepsItsFiles) return { kind: 'pending' };
  const isEndless =
    !fits(passedBytes) || (open !== undefined && !fits(open) && touched !== undefined && !fits(touched));
  return { kind: isEndless ? 'endless' : 'unknown' };
}

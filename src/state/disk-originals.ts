import * as v from 'valibot';
import { DISK_LIMITS } from '../model/disk.js';

const device = v.pipe(v.string(), v.regex(/^\d+:\d+$/));
const limit = v.pipe(v.number(), v.integer(), v.minValue(1));

/** What the journal holds of a cgroup's disk caps, beside its path and inode. */
export const StoredDiskOriginals = v.object({ caps: v.record(device, v.record(v.picklist(DISK_LIMITS), limit)) });

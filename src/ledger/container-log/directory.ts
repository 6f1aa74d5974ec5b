// Reaches a container's log directory one name at a time, each within the open directory before it. Node has no openat,
// and old kernels no openat2, but a name under /proc/self/fd/N is looked up in that very directory.
import { constants, type Stats } from 'node:fs';
import { type FileHandle, lstat, open, readlink } from 'node:fs/promises';
import { isAlive } from '../../kernel/processes.js';
import { applicationOf } from '../../model/containers.js';
import { codeOf, fault } from '../../model/errors.js';

// Node does not name it. It opens nothing, so a FIFO or a device is not touched. The value is that of x86-64 and arm64.
export const O_PATH = 0o10000000;
// The kernel's own limit.
const MOST_LINKS = 40;
const WRITABLE_BY_OTHERS = 0o022;
// Some file systems keep times in whole seconds.
const CTIME_STEP_MS = 1000;

/** Where a NodeManager keeps its containers' logs. */
export interface LogPlaces {
  /** The paths are those that this process sees. */
  process: { pid: number; startTime: number };
  dirs: string[];
  /** Root, and the NodeManager's user unless jobs run as that. */
  trustedUids: number[];
}

export const pathOf = ({ fd }: FileHandle): string => `/proc/self/fd/${fd}`;

/** Something that a job has done, or may have. */
export const refusal = (why: string): Error => fault('REFUSED', why);

/** Undefined for a link, or anything else that is no directory. */
function openDirectory(parent: FileHandle, name: string): Promise<FileHandle | undefined> {
  return open(`${pathOf(parent)}/${name}`, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW).catch(
    (error: unknown) => (codeOf(error) === 'ENOTDIR' ? undefined : Promise.reject(error)),
  );
}

/** A link is the operator's if no job can write beside it, or else if no job made it and none has just moved it there. */
async function readOperatorsLink(parent: FileHandle, name: string, trustedUids: number[]): Promise<string> {
  const path = `${pathOf(parent)}/${name}`;
  const startMs = Date.now();
  const target = await readlink(path);
  const { uid, mode } = await parent.stat();
  if (trustedUids.includes(uid) && (mode & WRITABLE_BY_OTHERS) === 0) return target;
  const link = await lstat(path);
  if (link.isSymbolicLink() && trustedUids.includes(link.uid) && link.ctimeMs < startMs - CTIME_STEP_MS) return target;
  throw refusal('its path has a link that a job could have made; give yarn.nodemanager.log-dirs the real path');
}

/** The kernel would resolve an absolute link from the daemon's root, which is not the NodeManager's. */
async function openLogRoot(trail: FileHandle[], dir: string, places: LogPlaces): Promise<FileHandle> {
  const root = await open(`/proc/${places.process.pid}/root`, O_PATH | constants.O_DIRECTORY);
  trail.push(root);
  if (!isAlive(places.process)) throw fault('ESRCH', 'the NodeManager has ended');
  const names = dir.split('/');
  let links = 0;
  const goUpTo = (length: number): Promise<void> => closeAll(trail.splice(Math.max(1, length)));
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    if (name === '..') await goUpTo(trail.length - 1);
    if (['', '.', '..'].includes(name)) continue;
    const parent = trail.at(-1) ?? root;
    const next = await openDirectory(parent, name);
    if (next) {
      trail.push(next);
      continue;
    }
    if (++links > MOST_LINKS) throw refusal('its path has too many links');
    const target = await readOperatorsLink(parent, name, places.trustedUids);
    if (target.startsWith('/')) await goUpTo(1);
    names.unshift(...target.split('/'));
  }
  return trail.at(-1) ?? root;
}

async function closeAll(handles: FileHandle[]): Promise<void> {
  for (const handle of handles) await handle.close();
}

/** Lends `use` the container's directory under `dir`, which is one of the places'. */
export async function inContainerDirectory<Result>(
  places: LogPlaces,
  dir: string,
  container: string,
  use: (directory: FileHandle, stats: Stats) => Promise<Result>,
): Promise<Result> {
  const application = applicationOf(container);
  if (!application) throw refusal('its id is not a container’s');
  const trail: FileHandle[] = [];
  const enter = async (parent: FileHandle, name: string): Promise<[FileHandle, Stats]> => {
    const directory = await openDirectory(parent, name);
    if (!directory) throw refusal('a link or a file stands in place of the job’s directory');
    trail.push(directory);
    const stats = await directory.stat();
    if (stats.dev !== (await parent.stat()).dev) throw refusal('the job’s directory is on another file system');
    return [directory, stats];
  };
  try {
    const [applications, { uid }] = await enter(await openLogRoot(trail, dir, places), application);
    const [directory, stats] = await enter(applications, container);
    // A job can move in any directory that it may write, but cannot give one away.
    if (stats.uid !== uid) throw refusal('the container’s directory has another owner than the application’s');
    return await use(directory, stats);
  } finally {
    await closeAll(trail);
  }
}

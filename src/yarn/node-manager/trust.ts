// A daemon that is root takes addresses, a keytab and a cgroup from the NodeManager's files. Any user can start a process
// that looks like a NodeManager, and under the default executor a job can do so as YARN's own user.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { promisify } from 'node:util';
import { enclosingPod } from '../../cgroup/discovery/pod-paths.js';
import { whyRefused } from '../../cgroup/discovery/proposal.js';
import { cgroupOf } from '../../cgroup/membership.js';
import { fileOf, isContainer } from '../../cgroup/tree.js';
import type { DerivedValue } from '../../config/hadoop/supply.js';
import type { Config } from '../../config/schema.js';
import { readProc, readRealUid } from '../../kernel/processes.js';
import { fault } from '../../model/errors.js';
import { type Hierarchies, lineage } from '../../model/topology.js';

// UID_MIN of login.defs, on every distribution since RHEL 7.
const FIRST_PERSON_UID = 1000;
const LOOKUP_MS = 2000;
const READABLE_BY_OTHERS = 0o004;
const WRITABLE = { byGroup: 0o020, byOthers: 0o002 };
// Cloudera Manager's agent makes one for each start, and gives it to the role's user.
const CLOUDERA_DIRECTORY = /^(\d+)-.+-NODEMANAGER$/;

interface Account {
  uid: number;
  gids: number[];
}

export function accountOf(pid: number): Account {
  const uid = readRealUid(pid);
  if (uid === undefined) throw fault('ESRCH', `${pid} has ended`);
  const lines = (readProc(pid, 'status') ?? '').match(/^(Gid|Groups):.*$/gm) ?? [];
  return { uid, gids: String(lines).match(/\d+/g)?.map(Number) ?? [] };
}

export const isSystemAccount = (uid: number): boolean => uid < FIRST_PERSON_UID;

/** Through `id`, since the account may be in a directory service. */
export async function isUserNamed(uid: number, name: string): Promise<boolean> {
  const found = await promisify(execFile)('id', ['-u', '--', name], { timeout: LOOKUP_MS }).catch(() => undefined);
  return found?.stdout.trim() === String(uid);
}

/** Whether it runs on the host itself, and not in a pod or any other container. */
export function isOnHost(pid: number, { cpu }: Hierarchies, { cgroups }: Config): boolean {
  const isShared = (kind: string): boolean =>
    readlinkSync(`/proc/${pid}/ns/${kind}`) === readlinkSync(`/proc/self/ns/${kind}`);
  const path = cgroupOf(pid, cpu) ?? '/';
  return ['pid', 'user'].every(isShared) && !enclosingPod(path, cgroups.pods) && !lineage(path).some(isContainer);
}

/** The agent keeps the earlier ones, in which a job could write unnoticed. */
function isClouderasLatest(dir: string): boolean {
  const numberOf = (name: string): number => Number(CLOUDERA_DIRECTORY.exec(name)?.[1] ?? -1);
  const own = numberOf(basename(dir));
  return own >= 0 && readdirSync(dirname(dir)).every((name) => numberOf(name) <= own);
}

/** The first entry on the way to `dir` that someone other than an administrator could have made or replaced. */
function firstOpenEntry(dir: string, uid: number): string | undefined {
  return lineage(dir).find((path) => {
    const { uid: owner, gid, mode } = statSync(path);
    if (mode & WRITABLE.byOthers || (mode & WRITABLE.byGroup && gid !== 0)) return true;
    return owner === uid ? !(path === dir && isClouderasLatest(dir)) : !isSystemAccount(owner);
  });
}

/** Why its directory may not be used. `confDir` has no links in it. */
export async function whyUntrusted(
  pid: number,
  { uid }: Account,
  confDir: string,
  { yarn }: Config,
): Promise<string | null> {
  // A set-uid program runs as root with whatever arguments and environment its caller gives.
  const isJava = /\/java( \(deleted\))?$/.test(readlinkSync(`/proc/${pid}/exe`));
  if (!isJava) return 'it is not Java';
  if (uid === 0) return null;
  if (!(await isUserNamed(uid, yarn.user))) return `its user, ${uid}, is neither root nor yarn.user`;
  const open = firstOpenEntry(confDir, uid);
  return open === undefined ? null : `${open} is not root’s alone, so a job or a user could have set up ${confDir}`;
}

function mayRead({ uid, gids }: Account, path: string): boolean {
  const stat = statSync(path, { throwIfNoEntry: false });
  return stat !== undefined && (stat.uid === uid || gids.includes(stat.gid) || (stat.mode & READABLE_BY_OTHERS) !== 0);
}

/** `origin` lists the lines that shaped a value, each as FILE:LINE. */
function isRootsWord(origin: string, uid: number): boolean {
  const files = origin.split(', ').map((place) => place.replace(/:\d+$/, ''));
  const isRoots = (file: string): boolean =>
    existsSync(file) &&
    statSync(file).uid === 0 &&
    statSync(dirname(file)).uid !== uid &&
    !firstOpenEntry(realpathSync(file), uid);
  return files.every(isRoots);
}

/** Ambari and Cloudera Manager give the files to YARN's user, so they must not lend that user anything of root's. */
export function whyNotTaken(
  account: Account,
  hierarchies: Hierarchies,
  { key, value, origin }: DerivedValue,
): string | null {
  const { uid } = account;
  if (uid === 0 || typeof value !== 'string' || isRootsWord(origin, uid)) return null;
  if (key === 'yarn.kerberos.keytab') return mayRead(account, value) ? null : 'it is not the NodeManager’s own';
  if (key !== 'cgroups.yarn') return null;
  const isItsOwn = statSync(fileOf(hierarchies.cpu, value), { throwIfNoEntry: false })?.uid === uid;
  return isItsOwn ? null : whyRefused(hierarchies, value);
}

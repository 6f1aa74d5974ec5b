import { closeSync, readdirSync, readFileSync } from 'node:fs';
import { constants, uptime } from 'node:os';
import { codeOf, unlessGone } from '../model/errors.js';
import { system } from './addon.js';

/** The kernel reports a process's times in ticks of USER_HZ, which is 100. */
export const TICK_MS = 10;
const PF_EXITING = 0x4;
const PF_FORKNOEXEC = 0x40;

export interface ProcessStat {
  pid: number;
  name: string;
  state: string;
  parent: number;
  session: number;
  /** In clock ticks since boot. With the pid, it names one process for good. */
  startTime: number;
  /** The CPU time of the thread or of the process, in clock ticks. */
  cpuTicks: number;
  /** That of the children which it has waited for, and of theirs. */
  reapedTicks: number;
  threads: number;
  /** It has run no program since its fork, so it may share anonymous pages with its parent. */
  isFork: boolean;
  isExiting: boolean;
  /** A fatal signal awaits it. */
  isDoomed: boolean;
}

/** The `startTime` of a process of that age. */
export const startTimeAgo = (ageMs: number): number => (uptime() * 1e3 - ageMs) / TICK_MS;

export function readProc(pid: number | 'self', file: string): string | undefined {
  return unlessGone(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'));
}

export function listPids(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

export const listThreads = (pid: number): number[] =>
  unlessGone(() => readdirSync(`/proc/${pid}/task`))?.map(Number) ?? [];

const countOf = (field = ''): number => (/^\d{1,15}$/.test(field) ? Number(field) : 0);

/** Works for a thread too. Adding up a process's CPU time takes a pass over its threads, so that is only done if asked. */
export function readStat(pid: number, scope: 'thread' | 'process' = 'thread'): ProcessStat | undefined {
  const text = readProc(pid, scope === 'thread' ? `task/${pid}/stat` : 'stat');
  if (!text) return undefined;
  // The process chooses its own name, brackets and spaces included.
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const [state = '', parent, , session] = fields;
  if (!/^\d{1,20}$/.test(fields[19] ?? '') || !Number.isInteger(Number(parent) + Number(session))) return undefined;
  const isDoomed = (Number(fields[28]) & (1 << (constants.signals.SIGKILL - 1))) !== 0;
  return {
    pid,
    name: text.slice(text.indexOf('(') + 1, text.lastIndexOf(')')),
    state,
    parent: Number(parent),
    session: Number(session),
    startTime: Number(fields[19]),
    cpuTicks: countOf(fields[11]) + countOf(fields[12]),
    reapedTicks: countOf(fields[13]) + countOf(fields[14]),
    threads: countOf(fields[17]),
    isFork: (countOf(fields[6]) & PF_FORKNOEXEC) !== 0,
    isExiting: (countOf(fields[6]) & PF_EXITING) !== 0,
    isDoomed,
  };
}

/** Undefined once it has let go of its memory, which may take the kernel a while yet to free. */
export function readAnonBytes(pid: number): number | undefined {
  const [size, resident = 0, shared = 0] = (readProc(pid, 'statm') ?? '').split(' ').map(Number);
  return size && Number.isSafeInteger(resident - shared) ? (resident - shared) * system().pageSize() : undefined;
}

/** The owner of /proc/PID will not do: any process can make that root. */
export function readRealUid(pid: number): number | undefined {
  const uid = /^Uid:\s+(\d{1,10})\b/m.exec(readProc(pid, 'status') ?? '')?.[1];
  return uid === undefined ? undefined : Number(uid);
}

export function isAlive({ pid, startTime }: Pick<ProcessStat, 'pid' | 'startTime'>): boolean {
  const now = readStat(pid);
  return now?.startTime === startTime && now.state !== 'Z';
}

/** Sends the signal if `isMeant` still holds once the process is pinned, so that a reused pid is never hit. */
export function signalIf(pid: number, signal: number, isMeant: () => boolean): void {
  let pidFd: number | undefined;
  try {
    pidFd = unlessGone(() => system().pidFdOpen(pid));
    const pinned = pidFd;
    if (pinned !== undefined && isMeant()) unlessGone(() => system().pidFdSignal(pinned, signal));
  } catch (error) {
    // A system-call filter that does not know pidfds answers EPERM. If the signal itself is forbidden, kill says so too.
    if (!['ENOSYS', 'EPERM'].includes(codeOf(error) ?? '')) throw error;
    if (isMeant()) unlessGone(() => process.kill(pid, signal));
  } finally {
    if (pidFd !== undefined) closeSync(pidFd);
  }
}

/**
 * Frees the memory of a dying process without waiting for it to get a CPU. The kernel refuses for any other
 * process, so a reused pid does no harm. Best effort: it needs Linux 5.15.
 */
export function releaseMemory(pid: number): void {
  let pidFd: number | undefined;
  try {
    pidFd = system().pidFdOpen(pid);
    system().startMemoryRelease(pidFd);
  } catch {
    // The caller sees whether the memory comes back.
  } finally {
    if (pidFd !== undefined) closeSync(pidFd);
  }
}

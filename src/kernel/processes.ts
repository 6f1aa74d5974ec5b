import { closeSync, readdirSync, readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { codeOf, unlessGone } from '../model/errors.js';
import { system } from './addon.js';

export interface ProcessStat {
  pid: number;
  state: string;
  parent: number;
  session: number;
  /** In clock ticks since boot. With the pid, it names one process for good. */
  startTime: number;
}

export function readProc(pid: number | 'self', file: string): string | undefined {
  return unlessGone(() => readFileSync(`/proc/${pid}/${file}`, 'utf8'));
}

export function listPids(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

/** Works for a thread too. */
export function readStat(pid: number): ProcessStat | undefined {
  const text = readProc(pid, `task/${pid}/stat`);
  if (!text) return undefined;
  // The process chooses its own name, brackets and spaces included.
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const [state = '', parent, , session] = fields;
  return { pid, state, parent: Number(parent), session: Number(session), startTime: Number(fields[19]) };
}

export function readArguments(pid: number): string[] {
  return readProc(pid, 'cmdline')?.split('\0') ?? [];
}

export function isAlive({ pid, startTime }: Pick<ProcessStat, 'pid' | 'startTime'>): boolean {
  const now = readStat(pid);
  return now?.startTime === startTime && now.state !== 'Z';
}

/** Sends SIGKILL if `isMeant` still holds once the process is pinned, so that a reused pid is never hit. */
export function killIf(pid: number, isMeant: () => boolean): void {
  let pidFd: number | undefined;
  try {
    pidFd = unlessGone(() => system().pidFdOpen(pid));
    const pinned = pidFd;
    if (pinned !== undefined && isMeant()) unlessGone(() => system().pidFdSignal(pinned, constants.signals.SIGKILL));
  } catch (error) {
    if (codeOf(error) !== 'ENOSYS') throw error;
    if (isMeant()) unlessGone(() => process.kill(pid, 'SIGKILL'));
  } finally {
    if (pidFd !== undefined) closeSync(pidFd);
  }
}

import { statSync } from 'node:fs';
import { codeOf } from '../model/errors.js';
import { type BpfObject, withCode } from './addon.js';
import { readStat } from './processes.js';

// The layout of native/bpf/descent.h.
const NODE_MANAGER = 0;

const words = (...values: number[]): ArrayBuffer => Uint32Array.from(values).buffer;

/** The kernel's record of the launcher that each of the NodeManager's descendants comes from. Forks add to it, and exits take away. */
export class Descent {
  private readonly pidNamespace = statSync('/proc/self/ns/pid').ino;

  constructor(private readonly object: BpfObject) {}

  /** It changes whenever the NodeManager starts a process, or ends. */
  get launches(): number {
    return new Uint32Array(this.object.lookup('descent', words(0)))[2] ?? 0;
  }

  /** If they are `counted`, the run-queue probe takes the descendants for YARN. */
  follow(nodeManagerPid: number, { isCounted }: { isCounted: boolean }): void {
    this.object.update('descent', words(0), words(this.pidNamespace, Number(isCounted), this.launches));
    this.enter(nodeManagerPid, NODE_MANAGER);
  }

  /** The record is still kept, so that it holds no stale pid when it is next counted. */
  stopCounting(): void {
    this.object.update('descent', words(0), words(this.pidNamespace, 0, this.launches));
  }

  /** For a process that was forked before the record began. Returns false if the record is full. */
  enter(pid: number, launcherPid: number): boolean {
    if (this.lookUp(pid) === launcherPid) return true;
    if (!this.attempt('E2BIG', () => this.object.update('launchers', words(pid), words(launcherPid)))) return false;
    // Its exit may have passed the hook already, and then nothing would ever take the entry away.
    if (readStat(pid)?.isExiting ?? true) this.attempt('ENOENT', () => this.object.remove('launchers', words(pid)));
    return true;
  }

  launcherOf(pid: number): number | undefined {
    return this.lookUp(pid) || undefined;
  }

  close(): void {
    this.object.close();
  }

  private lookUp(pid: number): number | undefined {
    let value: number | undefined;
    this.attempt('ENOENT', () => {
      [value] = new Uint32Array(this.object.lookup('launchers', words(pid)));
    });
    return value;
  }

  /** Returns false if the call failed with that code. */
  private attempt(code: string, call: () => void): boolean {
    try {
      call();
      return true;
    } catch (error) {
      if (codeOf(withCode(error)) !== code) throw error;
      return false;
    }
  }
}

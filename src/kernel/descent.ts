import { statSync } from 'node:fs';
import { codeOf } from '../model/errors.js';
import { type BpfObject, withCode } from './addon.js';

// The layout of native/bpf/descent.h.
const NODE_MANAGER = 0;

const words = (...values: number[]): ArrayBuffer => Uint32Array.from(values).buffer;

/** The kernel's record of the launcher that each of the NodeManager's descendants comes from. Forks add to it, and exits take away. */
export class Descent {
  private readonly pidNamespace = statSync('/proc/self/ns/pid').ino;

  constructor(private readonly object: BpfObject) {}

  /** If they are `counted`, the run-queue probe takes the descendants for YARN. */
  follow(nodeManagerPid: number, { isCounted }: { isCounted: boolean }): void {
    this.object.update('descent', words(0), words(this.pidNamespace, Number(isCounted)));
    this.enter(nodeManagerPid, NODE_MANAGER);
  }

  /** The record is still kept, so that it holds no stale pid when it is next counted. */
  stopCounting(): void {
    this.object.update('descent', words(0), words(this.pidNamespace, 0));
  }

  /** For a process that was forked before the record began. */
  enter(pid: number, launcherPid: number): void {
    try {
      this.object.update('launchers', words(pid), words(launcherPid));
    } catch (error) {
      // A job has filled the map.
      if (codeOf(withCode(error)) !== 'E2BIG') throw error;
    }
  }

  launcherOf(pid: number): number | undefined {
    try {
      return new Uint32Array(this.object.lookup('launchers', words(pid)))[0] || undefined;
    } catch (error) {
      if (codeOf(withCode(error)) !== 'ENOENT') throw error;
      return undefined;
    }
  }

  close(): void {
    this.object.close();
  }
}

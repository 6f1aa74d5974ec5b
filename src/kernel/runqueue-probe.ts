import { readFileSync } from 'node:fs';
import { endianness } from 'node:os';
import { type BpfObject, loadBpf } from './addon.js';

// The layout of native/bpf/runqueue.bpf.c, in 32-bit words.
const RECORD_WORDS = 16;
const CPU = { sinceNs: 0, slot: 2 };
const POD = { runNs: 0, behindYarnNs: 2, throttledAtNs: 4, queued: 6, throttled: 7, allowedCpus: 8 };
const LOW_WORD = endianness() === 'LE' ? 0 : 1;

export const YARN_SLOT = 1;
export const FIRST_POD_SLOT = 2;

/** Totals since the slot was first used. */
export interface PodCounters {
  runUs: number;
  behindYarnUs: number;
  running: number;
  queued: number;
  /** Threads that are waiting for the pod's own quota, and when one last did. */
  throttled: number;
  throttledAtMs: number;
  allowedCpus: number;
}

const keyOf = (inode: number): ArrayBuffer => BigUint64Array.of(BigInt(inode)).buffer;

function u64(words: Int32Array, index: number): number {
  return ((words[index + 1 - LOW_WORD] ?? 0) >>> 0) * 2 ** 32 + ((words[index + LOW_WORD] ?? 0) >>> 0);
}

/** One more than the highest id that a CPU can have, hot-plugged ones included. */
function countCpuIds(): number {
  return Number(readFileSync('/sys/devices/system/cpu/possible', 'utf8').split(/[,-]/).at(-1)) + 1;
}

/** The eBPF run-queue probe. Its counters are shared memory, so reading them costs no system call. */
export class RunQueueProbe {
  private readonly object: BpfObject = loadBpf('runqueue.bpf.o');
  private readonly cpus = new Int32Array(this.object.share('cpus')).subarray(0, countCpuIds() * RECORD_WORDS);
  private readonly pods = new Int32Array(this.object.share('pods'));
  readonly slotCount = this.pods.length / RECORD_WORDS;
  /** Readable once a pod has lost a few milliseconds to YARN. */
  readonly wakeupFd = this.object.openRing('wakeups');

  assign(cgroupInode: number, slot: number): void {
    this.object.update('slots', keyOf(cgroupInode), Uint32Array.of(slot).buffer);
  }

  forget(cgroupInode: number): void {
    this.object.remove('slots', keyOf(cgroupInode));
  }

  drainWakeups(): void {
    this.object.drainRing();
  }

  /** Includes the time of threads that are on a CPU now. `runUs` can dip for one reading. */
  read(slots: Iterable<number>, nowMs: number): Map<number, PodCounters> {
    const { pods, cpus } = this;
    const counters = new Map<number, PodCounters>();
    for (const slot of slots) {
      const at = slot * RECORD_WORDS;
      counters.set(slot, {
        runUs: u64(pods, at + POD.runNs) / 1e3,
        behindYarnUs: u64(pods, at + POD.behindYarnNs) / 1e3,
        running: 0,
        queued: pods[at + POD.queued] ?? 0,
        throttled: pods[at + POD.throttled] ?? 0,
        throttledAtMs: u64(pods, at + POD.throttledAtNs) / 1e6,
        allowedCpus: pods[at + POD.allowedCpus] ?? 0,
      });
    }
    for (let at = 0; at < cpus.length; at += RECORD_WORDS) {
      const slot = cpus[at + CPU.slot] ?? 0;
      const pod = slot >= FIRST_POD_SLOT ? counters.get(slot) : undefined;
      if (!pod) continue;
      pod.running++;
      pod.runUs += Math.max(0, nowMs * 1e3 - u64(cpus, at + CPU.sinceNs) / 1e3);
    }
    return counters;
  }

  close(): void {
    this.object.close();
  }
}

import { readFileSync } from 'node:fs';
import { endianness } from 'node:os';
import { type BpfObject, loadBpf } from './addon.js';
import { Descent } from './descent.js';

// The layout of native/bpf/runqueue.bpf.c, in 32-bit words.
const RECORD_WORDS = 16;
const CPU = { sinceNs: 0, slot: 2, yarnNs: 4, events: 10, timedNs: 12 };
const POD = { runNs: 0, behindYarnNs: 2, throttledAtNs: 4, queued: 6, throttled: 7, allowedCpus: 8, wokeForNs: 14 };
const TIMED_EVERY = 61;
const LOW_WORD = endianness() === 'LE' ? 0 : 1;

export const YARN_SLOT = 1;
export const FIRST_POD_SLOT = 2;

export interface PodCounters {
  /** Since the last reading. */
  runUs: number;
  behindYarnUs: number;
  wasQueued: boolean;
  /** When the loss began, if it woke the daemon. */
  lostSinceMs: number | undefined;
  running: number;
  queued: number;
  /** Threads that are waiting for the pod's own quota, and when one last did. */
  throttled: number;
  throttledAtMs: number;
  allowedCpus: number;
}

/** Threads that are on a CPU, and their time there, which the probe counts only when they leave. */
interface Running {
  threads: number;
  us: number;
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
  private readonly recalled = new BigUint64Array(this.object.share('recalled'));
  readonly slotCount = this.pods.length / RECORD_WORDS;
  /** Readable once a pod has lost a few milliseconds to YARN. */
  readonly wakeupFd = this.object.openRing('wakeups');
  readonly descent = new Descent(this.object);

  /** The pods' records, and what each was running, as of the last `advance`. */
  private readonly before = new Int32Array(this.pods.length);
  private runningBefore = new Map<number, Running>();

  assign(cgroupInode: number, slot: number): void {
    this.object.update('slots', keyOf(cgroupInode), Uint32Array.of(slot).buffer);
  }

  forget(cgroupInode: number): void {
    this.object.remove('slots', keyOf(cgroupInode));
  }

  /** After `assign` and `forget`, and once more later: a hook may have been half-way through the old answer. */
  forgetRecalled(): void {
    this.recalled.fill(0n);
  }

  drainWakeups(): void {
    this.object.drainRing();
  }

  get hooks(): { events: number; seconds: number } {
    let events = 0;
    let timedNs = 0;
    for (let at = 0; at < this.cpus.length; at += RECORD_WORDS) {
      events += u64(this.cpus, at + CPU.events);
      timedNs += u64(this.cpus, at + CPU.timedNs);
    }
    return { events, seconds: (timedNs * TIMED_EVERY) / 1e9 };
  }

  /** YARN's CPU time since the start, its present turns included. */
  yarnUs(nowMs: number): number {
    const { cpus } = this;
    let ns = 0;
    for (let at = 0; at < cpus.length; at += RECORD_WORDS) {
      ns += u64(cpus, at + CPU.yarnNs);
      if (cpus[at + CPU.slot] === YARN_SLOT) ns += Math.max(0, nowMs * 1e6 - u64(cpus, at + CPU.sinceNs));
    }
    return ns / 1e3;
  }

  /** Of the slots under `end`, the `wanted` ones and those that have waited. The rest cost two comparisons each. */
  advance(end: number, wanted: ReadonlySet<number>, nowMs: number): Map<number, PodCounters> {
    const { before, runningBefore } = this;
    const running = this.readRunning(nowMs);
    const now = this.pods.slice(0, end * RECORD_WORDS);
    const slots = new Set(wanted);
    for (let at = FIRST_POD_SLOT * RECORD_WORDS; at < now.length; at += RECORD_WORDS) {
      const blamed = at + POD.behindYarnNs + LOW_WORD;
      if (now[blamed] !== before[blamed] || now[at + POD.queued] !== 0) slots.add(at / RECORD_WORDS);
    }
    const counters = new Map<number, PodCounters>();
    for (const slot of slots) {
      const at = slot * RECORD_WORDS;
      const stepUs = (field: number): number => (u64(now, at + field) - u64(before, at + field)) / 1e3;
      const uncountedUs = (running.get(slot)?.us ?? 0) - (runningBefore.get(slot)?.us ?? 0);
      counters.set(slot, {
        runUs: Math.max(0, stepUs(POD.runNs) + uncountedUs),
        behindYarnUs: stepUs(POD.behindYarnNs),
        lostSinceMs: stepUs(POD.wokeForNs) > 0 ? u64(now, at + POD.wokeForNs) / 1e6 : undefined,
        wasQueued: (before[at + POD.queued] ?? 0) > 0,
        running: running.get(slot)?.threads ?? 0,
        queued: now[at + POD.queued] ?? 0,
        throttled: now[at + POD.throttled] ?? 0,
        throttledAtMs: u64(now, at + POD.throttledAtNs) / 1e6,
        allowedCpus: now[at + POD.allowedCpus] ?? 0,
      });
    }
    before.set(now);
    this.runningBefore = running;
    return counters;
  }

  close(): void {
    this.object.close();
  }

  private readRunning(nowMs: number): Map<number, Running> {
    const { cpus } = this;
    const running = new Map<number, Running>();
    for (let at = 0; at < cpus.length; at += RECORD_WORDS) {
      const slot = cpus[at + CPU.slot] ?? 0;
      if (slot < FIRST_POD_SLOT) continue;
      const { threads = 0, us = 0 } = running.get(slot) ?? {};
      running.set(slot, {
        threads: threads + 1,
        us: us + Math.max(0, nowMs * 1e3 - u64(cpus, at + CPU.sinceNs) / 1e3),
      });
    }
    return running;
  }
}

import { endianness } from 'node:os';
import { type BpfObject, loadBpf } from './addon.js';
import { readCores, readIds, readOnlineCpus } from './cpu-layout.js';
import { Descent } from './descent.js';

// The layout of native/bpf/cpus.h and runqueue.bpf.c, in 32-bit words.
const WORDS = { cpu: 32, pod: 16, podOnCpu: 4 };
const CPU = { sinceNs: 0, slot: 2, yarnNs: 4, state: 9, events: 10, timedNs: 12, siblingNs: 14 };
const CPU_LINE_2 = { sibling: 16, idleState: 17, waiters: 18, end: 22 };
const POD = { behindYarnNs: 0, throttledAtNs: 2, wokeForNs: 8, throttled: 10, allowedCpus: 11, moreWakeLossNs: 13 };
const POD_ON_CPU = { sample: 0, run: 1, lastRun: 2, queuedHalf: 7 };
const SETTINGS = { sample: 2, cpuCount: 3, wakeLossNs: 4, wakeWindowNs: 5 };
const IS_IDLE = 2;
const UNIT_US = 0.256;
const TIMED_EVERY = 61;
const LOW_WORD = endianness() === 'LE' ? 0 : 1;

export const YARN_SLOT = 1;
export const FIRST_POD_SLOT = 2;

/** The daemon is woken once a pod has lost this much within one window. */
export interface WakeRule {
  lossUs: number;
  windowUs: number;
}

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
  /** Zero until it has lost any time. */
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

/** The eBPF run-queue probe. Most of its counters are shared memory, so only a pod that is looked at costs a system call. */
export class RunQueueProbe {
  private readonly object: BpfObject = loadBpf('runqueue.bpf.o');
  /** One more than the highest id that a CPU can have, hot-plugged ones included. */
  private readonly cpuCount = (readIds('cpu/possible')?.at(-1) ?? 0) + 1;
  private readonly cpus = new Int32Array(this.object.share('cpus')).subarray(0, this.cpuCount * WORDS.cpu);
  private readonly pods = new Int32Array(this.object.share('pods'));
  private readonly recalled = new BigUint64Array(this.object.share('recalled'));
  private readonly settings = new Int32Array(this.object.share('settings'));
  private readonly sampleStartNs = new BigUint64Array(this.settings.buffer, 0, 1);
  readonly slotCount = this.pods.length / WORDS.pod;
  /** Readable once a pod has lost enough to YARN. */
  readonly wakeupFd = this.object.openRing('wakeups');
  readonly descent = new Descent(this.object);
  hasSiblings = false;

  /** The pods' records, and those that were queued, as of the last `advance`. */
  private readonly before = new Int32Array(this.pods.length);
  private queuedBefore = new Set<number>();
  private online = '';

  constructor({ lossUs, windowUs }: WakeRule) {
    this.settings[SETTINGS.cpuCount] = this.cpus.length / WORDS.cpu;
    this.settings[SETTINGS.wakeLossNs] = lossUs * 1e3;
    this.settings[SETTINGS.wakeWindowNs] = windowUs * 1e3;
    this.followCpus();
  }

  /** Call whenever CPUs may have come or gone. */
  followCpus(): void {
    const { cpus } = this;
    const online = readOnlineCpus();
    if (String(online) === this.online) return;
    this.online = String(online);
    const isolated = readIds('cpu/isolated') ?? [];
    const pairs = readCores().filter((core) => core.cpus.length === 2);
    this.hasSiblings = pairs.length > 0;
    for (let cpu = 0, at = 0; at < cpus.length; cpu++, at += WORDS.cpu) {
      const isUsable = online.includes(cpu) && !isolated.includes(cpu);
      cpus[at + CPU_LINE_2.idleState] = isUsable ? IS_IDLE : 0;
      if (!isUsable) cpus[at + CPU.state] = 0;
      cpus[at + CPU_LINE_2.sibling] = cpu;
    }
    for (const [first = 0, second = 0] of pairs.map((core) => core.cpus)) {
      cpus[first * WORDS.cpu + CPU_LINE_2.sibling] = second;
      cpus[second * WORDS.cpu + CPU_LINE_2.sibling] = first;
    }
  }

  assign(cgroupInode: number, slot: number): void {
    this.object.update('slots', keyOf(cgroupInode), Uint32Array.of(slot).buffer);
    this.allowMoreLoss(slot, 0);
  }

  forget(cgroupInode: number): void {
    this.object.remove('slots', keyOf(cgroupInode));
  }

  /** After `assign` and `forget`, and once more later: a hook may have been half-way through the old answer. */
  forgetRecalled(): void {
    this.recalled.fill(0n);
  }

  /** On top of the wake rule's loss. */
  allowMoreLoss(slot: number, us: number): void {
    this.pods[slot * WORDS.pod + POD.moreWakeLossNs] = Math.min(2 ** 31 - 1, us * 1e3);
  }

  drainWakeups(): void {
    this.object.drainRing();
  }

  get hooks(): { events: number; seconds: number } {
    return { events: this.sumOf(CPU.events), seconds: (this.sumOf(CPU.timedNs) * TIMED_EVERY) / 1e9 };
  }

  /** YARN's CPU time since the start, its present turns included. */
  yarnUs(nowMs: number): number {
    const { cpus } = this;
    let ns = this.sumOf(CPU.yarnNs);
    for (let at = 0; at < cpus.length; at += WORDS.cpu) {
      if (cpus[at + CPU.slot] === YARN_SLOT) ns += Math.max(0, nowMs * 1e6 - u64(cpus, at + CPU.sinceNs));
    }
    return ns / 1e3;
  }

  /** The time since the start for which pods ran while the other thread of their core ran YARN. */
  siblingUs(nowMs: number): number {
    const { cpus } = this;
    let ns = this.sumOf(CPU.siblingNs);
    for (let at = 0; at < cpus.length; at += WORDS.cpu) {
      const other = (cpus[at + CPU_LINE_2.sibling] ?? 0) * WORDS.cpu;
      if ((cpus[at + CPU.slot] ?? 0) < FIRST_POD_SLOT || cpus[other + CPU.slot] !== YARN_SLOT) continue;
      ns += Math.max(0, nowMs * 1e6 - Math.max(u64(cpus, at + CPU.sinceNs), u64(cpus, other + CPU.sinceNs)));
    }
    return ns / 1e3;
  }

  /** Some of the pods that wait for a CPU at this instant. */
  readQueued(): Set<number> {
    const { cpus } = this;
    const slots = new Set<number>();
    for (let at = 0; at < cpus.length; at += WORDS.cpu) {
      for (let word = at + CPU_LINE_2.waiters; word < at + CPU_LINE_2.end; word++) {
        const two = cpus[word];
        if (two) slots.add(two & 0xffff).add(two >>> 16);
      }
    }
    slots.delete(0);
    return slots;
  }

  /** The most that any slot under `end` has lost since the last `advance`. */
  readMostLostUs(end: number): number {
    const { pods, before } = this;
    let mostNs = 0;
    for (let at = FIRST_POD_SLOT * WORDS.pod + POD.behindYarnNs; at < end * WORDS.pod; at += WORDS.pod) {
      if (pods[at + LOW_WORD] !== before[at + LOW_WORD]) mostNs = Math.max(mostNs, u64(pods, at) - u64(before, at));
    }
    return mostNs / 1e3;
  }

  /** By CPU, the time in the hooks since the start. */
  get hookSeconds(): number[] {
    const secondsOf = (cpu: number): number => (u64(this.cpus, cpu * WORDS.cpu + CPU.timedNs) * TIMED_EVERY) / 1e9;
    return Array.from({ length: this.cpus.length / WORDS.cpu }, (_, cpu) => secondsOf(cpu));
  }

  /** Ends a sample. Of the slots under `end`, it gives the `wanted` ones and those that have waited. */
  advance(end: number, wanted: ReadonlySet<number>): Map<number, PodCounters> {
    const { before, queuedBefore } = this;
    const [sample, running] = this.endSample();
    const now = this.pods.slice(0, end * WORDS.pod);
    this.queuedBefore = this.readQueued();
    const slots = new Set([...wanted, ...[...this.queuedBefore].filter((slot) => queuedBefore.has(slot))]);
    for (let at = FIRST_POD_SLOT * WORDS.pod + POD.behindYarnNs + LOW_WORD; at < now.length; at += WORDS.pod) {
      if (now[at] !== before[at]) slots.add(Math.floor(at / WORDS.pod));
    }
    const counters = new Map<number, PodCounters>();
    for (const slot of slots) {
      const at = slot * WORDS.pod;
      const stepUs = (field: number): number => (u64(now, at + field) - u64(before, at + field)) / 1e3;
      const { runUs, queued } = this.addUp(slot, sample);
      if (queued > 0) this.queuedBefore.add(slot);
      counters.set(slot, {
        runUs: runUs + (running.get(slot)?.us ?? 0),
        behindYarnUs: stepUs(POD.behindYarnNs),
        lostSinceMs: stepUs(POD.wokeForNs) > 0 ? u64(now, at + POD.wokeForNs) / 1e6 : undefined,
        wasQueued: queuedBefore.has(slot),
        running: running.get(slot)?.threads ?? 0,
        queued,
        throttled: now[at + POD.throttled] ?? 0,
        throttledAtMs: u64(now, at + POD.throttledAtNs) / 1e6,
        allowedCpus: now[at + POD.allowedCpus] ?? 0,
      });
    }
    before.set(now);
    return counters;
  }

  close(): void {
    this.object.close();
  }

  private sumOf(field: number): number {
    let sum = 0;
    for (let at = field; at < this.cpus.length; at += WORDS.cpu) sum += u64(this.cpus, at);
    return sum;
  }

  /** Returns its number, and the turns that are under way. One that ends between the copy and the writes counts twice. */
  private endSample(): [number, Map<number, Running>] {
    const { settings, sampleStartNs } = this;
    const sample = settings[SETTINGS.sample] ?? 0;
    const startNs = Number(sampleStartNs[0]);
    const endNs = process.hrtime.bigint();
    const cpus = this.cpus.slice();
    sampleStartNs[0] = endNs;
    settings[SETTINGS.sample] = sample + 1;

    const running = new Map<number, Running>();
    for (let at = 0; at < cpus.length; at += WORDS.cpu) {
      const slot = cpus[at + CPU.slot] ?? 0;
      if (slot < FIRST_POD_SLOT) continue;
      const { threads = 0, us = 0 } = running.get(slot) ?? {};
      const turnNs = Number(endNs) - Math.max(startNs, u64(cpus, at + CPU.sinceNs));
      running.set(slot, { threads: threads + 1, us: us + Math.max(0, turnNs) / 1e3 });
    }
    return [sample, running];
  }

  private addUp(slot: number, sample: number): { runUs: number; queued: number } {
    const bytes = this.object.lookup('pods_on_cpus', Uint32Array.of(slot).buffer);
    const words = new Int32Array(bytes);
    const halves = new Int16Array(bytes);
    let run = 0;
    let queued = 0;
    for (let at = 0; at < words.length; at += WORDS.podOnCpu) {
      const ahead = ((words[at + POD_ON_CPU.sample] ?? 0) - sample) | 0;
      if (ahead === 0 || ahead === 1) run += (words[at + POD_ON_CPU[ahead ? 'lastRun' : 'run']] ?? 0) >>> 0;
      queued += halves[2 * at + POD_ON_CPU.queuedHalf] ?? 0;
    }
    // The counts wrap at 16 bits, and are not read at one instant.
    return { runUs: run * UNIT_US, queued: Math.max(0, (queued << 16) >> 16) };
  }
}

import { SharedUsage } from '../cgroup/shared-usage.js';
import { readPins } from '../config/kubelet-pins.js';
import type { Config } from '../config/schema.js';
import { readCores, readOnlineCpus } from '../host/cpu-layout.js';
import type { Core, CpusetClaim, Pins } from '../model/cpuset.js';
import { messageOf } from '../model/errors.js';
import type { CpuPlan } from '../model/plan.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { formatCores, parsePercent } from '../model/units.js';
import { cpusetCeilings, cpusOf, freeCores, takenCpusOf, throttleCores, type Width } from '../policy/cores.js';
import { smooth } from '../policy/smoothing.js';

// The offer follows it, and is not to move with every burst.
const SHARED_MS = 5000;

export interface ChosenCpus {
  cores: Core[];
  /** Those that no pinned pod has. */
  free: Core[];
  cpus: number[];
  reason: string;
  claim: CpusetClaim;
}

/** Gathers what decides YARN's CPUs: the machine's cores, kubelet's pins and the pods' use. */
export class CpusetPlanner {
  pins: Pins;
  error: string | null = null;
  private readonly usage: SharedUsage;
  private machine: { online: string; cores: Core[] } | undefined;
  private width: Width | undefined;
  private shared: { cpus: number; atMs: number } | undefined;

  /** `lastPinned` serves until kubelet's file has been read. */
  constructor(
    private readonly config: Config,
    hierarchies: Hierarchies,
    lastPinned: number[],
  ) {
    this.usage = new SharedUsage(hierarchies);
    this.pins = { cpus: config.cpuset.avoidPinned ? lastPinned : [], podUids: [] };
  }

  choose(given: number[], topology: Topology, plan: CpuPlan | undefined, atMs: number): ChosenCpus {
    const { throttle, bufferCores } = this.config.cpuset;
    this.readPins();
    const online = String(readOnlineCpus());
    if (this.machine?.online !== online) this.machine = { online, cores: readCores() };
    const { cores } = this.machine;
    const free = freeCores(cores, given, this.pins.cpus);
    const ceilings = cpusetCeilings(free, given.length, throttle ? bufferCores : 0);
    const sharedCpus = throttle || ceilings.length > 0 ? this.usage.take(topology, this.pins.podUids, atMs) : 0;
    this.shared = { atMs, cpus: smooth(this.shared?.cpus, sharedCpus, atMs - (this.shared?.atMs ?? 0), SHARED_MS) };
    const claim = { ceilings, takenCpus: takenCpusOf(ceilings, given.length, this.shared.cpus) };
    if (!throttle)
      return {
        cores,
        free,
        claim,
        cpus: cpusOf(free),
        reason: `pods have ${this.pins.cpus.length} CPUs to themselves`,
      };

    const wantCpus = plan?.verdicts.reduce((sum, { demandCores }) => sum + demandCores, 0) ?? 0;
    const podsCpus = Math.max(wantCpus, sharedCpus);
    const floorCpus = parsePercent(this.config.cpu.floor) * topology.node.cores;
    const limitCpus = plan?.limitCores ?? null;
    const { width, cpus } = throttleCores(this.width, free, { podsCpus, limitCpus, floorCpus, bufferCores }, atMs);
    this.width = width;
    const limit = limitCpus === null ? '' : `, and the limit is ${formatCores(limitCpus)}`;
    return {
      cores,
      free,
      claim,
      cpus,
      reason: `pods want ${formatCores(podsCpus)} of those that are not pinned${limit}`,
    };
  }

  close(): void {
    this.usage.close();
  }

  /** A file that cannot be read does not mean that nothing is pinned. */
  private readPins(): void {
    const { avoidPinned, kubeletState } = this.config.cpuset;
    try {
      if (avoidPinned) this.pins = readPins(kubeletState);
      this.error = null;
    } catch (error) {
      this.error = messageOf(error);
    }
  }
}

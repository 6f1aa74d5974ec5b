import type { Config } from '../../config/schema.js';
import { readCores, readOnlineCpus } from '../../kernel/cpu-layout.js';
import type { CpusetLimits } from '../../model/ceilings.js';
import { messageOf } from '../../model/errors.js';
import { smooth } from '../../model/timing/smoothing.js';
import type { Core, Hierarchies, Topology } from '../../model/topology.js';
import { formatCores, parsePercent } from '../../model/units.js';
import type { CpuDemand, Pins } from './model.js';
import { cpusetCeilings, cpusOf, freeCores, takenCpusOf, throttleCores, type Width } from './policy/cores.js';
import { readPins } from './sensors/kubelet-pins.js';
import { SharedUsage } from './sensors/shared-usage.js';

// The offer follows it, and is not to move with every burst.
const SHARED_MS = 5000;

export interface ChosenCpus {
  cores: Core[];
  /** Those that no pinned pod has. */
  free: Core[];
  cpus: number[];
  reason: string;
  limits: CpusetLimits;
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

  /** While it `isClearing`, it throttles for as long as the plan needs whole cores. */
  choose(
    given: number[],
    topology: Topology,
    plan: CpuDemand | undefined,
    isClearing: boolean,
    atMs: number,
  ): ChosenCpus {
    const { bufferCores } = this.config.cpuset;
    const throttle = this.config.cpuset.throttle || isClearing;
    this.readPins();
    const online = String(readOnlineCpus());
    if (this.machine?.online !== online) this.machine = { online, cores: readCores() };
    const { cores } = this.machine;
    const free = freeCores(cores, given, this.pins.cpus);
    const ceilings = cpusetCeilings(free, given.length, this.config.cpuset.throttle ? bufferCores : 0);
    const sharedCpus = throttle || ceilings.length > 0 ? this.usage.take(topology, this.pins.podUids, atMs) : 0;
    this.shared = { atMs, cpus: smooth(this.shared?.cpus, sharedCpus, atMs - (this.shared?.atMs ?? 0), SHARED_MS) };
    const limits = { ceilings, takenCpus: takenCpusOf(ceilings, given.length, this.shared.cpus) };
    if (!throttle)
      return {
        cores,
        free,
        limits,
        cpus: cpusOf(free),
        reason: `pods have ${this.pins.cpus.length} CPUs to themselves`,
      };

    const wantCpus = plan?.verdicts.reduce((sum, { demandCores }) => sum + demandCores, 0) ?? 0;
    const podsCpus = Math.max(wantCpus, sharedCpus);
    const floorCpus = parsePercent(this.config.cpu.floor) * topology.node.cores;
    const limitCpus = plan?.limitCores ?? null;
    const isNeeded = !isClearing || plan?.needsWholeCores;
    const wanted = isNeeded ? { podsCpus, limitCpus, bufferCores } : { podsCpus: 0, limitCpus: null, bufferCores: 0 };
    const { width, cpus } = throttleCores(this.width, free, { ...wanted, floorCpus }, atMs);
    this.width = width;
    const limit = limitCpus === null ? '' : `, and the limit is ${formatCores(limitCpus)}`;
    return {
      cores,
      free,
      limits,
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

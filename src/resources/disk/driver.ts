import { diskPidsOf, type Observed } from '../../model/containers.js';
import type { Mode } from '../../model/mode.js';
import type { Topology } from '../../model/topology.js';
import { monotonicMs, parseBytes } from '../../model/units.js';
import type { Driver, DriverHost, LastSteps, Resource, Sampled } from '../resource.js';
import type {
  DeviceStatus,
  DiskDecision,
  DiskEvent,
  DiskOriginals,
  DiskSample,
  DiskSettings,
  DiskStatus,
} from './model.js';
import { yarnShareOf } from './policy/harm.js';
import { DISK_POLICY, type DiskStep, verdictsOf } from './policy/step.js';
import { DiskSampler } from './sensors/sampler.js';
import { diskDisabledReason } from './support.js';
import { DiskWriter } from './writer/writer.js';

const PACE_MS = { rest: 500, alert: 200 };
// The topology follows the cpu hierarchy, and says nothing when a cgroup gets its io controller.
const RECHECK_MS = { obstructed: 2000, clear: 30_000 };
const SHOWN_FOR_MS = 60_000;

export interface DiskTypes {
  settings: DiskSettings;
  sample: DiskSample;
  step: DiskStep;
  decision: DiskDecision;
  status: { disk: DiskStatus };
  originals: DiskOriginals;
  input: never;
  event: DiskEvent;
}

/** Its streams are the disks, by `MAJOR:MINOR`. */
class DiskDriver implements Driver<DiskTypes> {
  private readonly sampler: DiskSampler | undefined;
  private readonly writer: DiskWriter | undefined;
  private disks: LastSteps<DiskTypes> = new Map();
  private readonly usedAtMs = new Map<string, number>();
  private topology: Topology;
  private disabledReason: string | undefined;
  private recheckAtMs = 0;
  private isObserving = false;
  private pressureSeconds = 0;

  constructor(
    private readonly host: DriverHost<DiskTypes>,
    private readonly isOn: boolean,
  ) {
    const { blkio } = host.hierarchies;
    this.topology = host.topology;
    if (!isOn || !blkio) return;
    this.sampler = new DiskSampler(host.hierarchies, blkio);
    this.writer = new DiskWriter(blkio, host);
  }

  get paceMs(): number {
    const isAlert = [...this.disks.values()].some(({ step: { state } }) => state.isContested || state.episode);
    return isAlert ? PACE_MS.alert : PACE_MS.rest;
  }

  get isEpisode(): boolean {
    return [...this.disks.values()].some(({ step }) => step.state.episode);
  }

  setTopology(topology: Topology): void {
    this.topology = topology;
    this.recheckAtMs = 0;
    this.sampler?.setTopology(topology);
    this.writer?.track(topology.yarn?.path, monotonicMs());
  }

  observe(observed: Observed | undefined): void {
    if (this.isObserving !== (observed !== undefined)) this.recheckAtMs = 0;
    this.isObserving = observed !== undefined;
    if (this.sampler) this.sampler.observedPids = diskPidsOf(observed?.containers ?? []);
  }

  sample(atMs: number, last: LastSteps<DiskTypes>): Map<string, Sampled<DiskSample>> | undefined {
    if (this.isOn && atMs >= this.recheckAtMs) {
      this.disabledReason = diskDisabledReason(this.host.hierarchies, this.topology, this.isObserving)?.detail;
      this.recheckAtMs = atMs + RECHECK_MS[this.disabledReason ? 'obstructed' : 'clear'];
    }
    const samples = this.disabledReason ? new Map<string, DiskSample>() : this.sampler?.sample(atMs);
    if (!samples) return undefined;
    for (const id of this.usedAtMs.keys()) if (!samples.has(id)) this.usedAtMs.delete(id);
    const readings = new Map<string, Sampled<DiskSample>>();
    let pressureMs = 0;
    for (const [id, sample] of samples) {
      if (sample.yarn.ios > 0 || sample.pods.length > 0) this.usedAtMs.set(id, atMs);
      if (last.get(id)?.step.state.episode) pressureMs = sample.spanMs;
      readings.set(id, { sample, isInForce: this.isCapped(id), isIdle: !this.wasUsed(id, atMs) });
    }
    this.pressureSeconds += pressureMs / 1e3;
    return readings;
  }

  apply(disks: LastSteps<DiskTypes>, mode: Mode, atMs: number): void {
    this.disks = disks;
    const caps = new Map<string, number>();
    for (const [id, { step }] of disks) if (step.capBytesPerSecond !== null) caps.set(id, step.capBytesPerSecond);
    this.writer?.apply(mode === 'observe' ? null : caps, atMs);
    const busy = [...disks].filter(([, { sample }]) => sample.all.ios > 0).map(([id]) => id);
    if (mode !== 'observe') this.writer?.prime(busy, atMs);
  }

  /** A cap that nothing watches would never be lifted. */
  failSafe(atMs: number): void {
    this.disks = new Map();
    this.writer?.lift(atMs);
  }

  confirm(journalled: DiskOriginals[]): void {
    this.writer?.confirm(journalled);
  }

  status(atMs: number, failure: string | null): DiskTypes['status'] {
    const shown = [...this.disks].filter(([id, { sample }]) => this.wasUsed(id, sample.atMs));
    const devices = shown.map(
      ([id, { step, sample }]): DeviceStatus => ({
        device: sample.device,
        yarnBytesPerSecond: Math.round((sample.yarn.bytes * 1e3) / sample.spanMs),
        yarnShare: yarnShareOf(sample),
        capBytesPerSecond: step.capBytesPerSecond,
        inForce: this.isCapped(id),
        verdicts: verdictsOf(step.state),
      }),
    );
    return {
      disk: {
        disabledReason: this.isOn ? (this.disabledReason ?? failure) : 'disk.protect is false',
        devices,
        pressureSeconds: this.pressureSeconds,
        isUnsupported: this.disabledReason !== undefined && this.topology.yarn !== null,
        contested: this.writer?.isContested(atMs) ?? false,
      },
    };
  }

  close(): void {
    this.writer?.close();
  }

  private isCapped(id: string): boolean {
    return this.writer?.isCapped(id) ?? false;
  }

  private wasUsed(id: string, atMs: number): boolean {
    return atMs - (this.usedAtMs.get(id) ?? Number.NEGATIVE_INFINITY) < SHOWN_FOR_MS;
  }
}

export const DISK: Resource<DiskTypes> = {
  name: 'disk',
  journal: { key: 'disks', controller: 'blkio' },
  policy: DISK_POLICY,
  settings: ({ disk }) => ({ protect: disk.protect, floorBytesPerSecond: parseBytes(disk.floor) }),
  open: (host, { protect }) => new DiskDriver(host, protect),
};

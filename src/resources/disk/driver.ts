import { diskPidsOf, type Observed } from '../../model/containers.js';
import type { Mode } from '../../model/mode.js';
import type { Topology } from '../../model/topology.js';
import { monotonicMs, parseBytes } from '../../model/units.js';
import type { Driver, DriverHost, LastStep, LastSteps, Resource, Sampled } from '../resource.js';
import type {
  DeviceStatus,
  DiskDecision,
  DiskEvent,
  DiskFacts,
  DiskInput,
  DiskOriginals,
  DiskSample,
  DiskSettings,
  DiskStatus,
} from './model.js';
import { SOURCES, type Source } from './model.js';
import { recall } from './policy/baselines.js';
import { yarnShareOf } from './policy/harm.js';
import { diskLosses } from './policy/losses.js';
import { DISK_POLICY, type DiskStep, isPressure, verdictsOf } from './policy/step.js';
import { DiskSampler } from './sensors/sampler.js';
import { OWN_UNIT_FIX, SERVICE_KEYS } from './services.js';
import { diskDisabledReason } from './support.js';
import { DiskWriter } from './writer/writer.js';

const PACE_MS = { rest: 500, alert: 200, awaiting: 100 };
// Between two slices of the writer's work.
const WRITING_MS = 4;
// The loop brings a tick forward to share a wake-up.
const NEARLY = 0.8;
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
  input: DiskInput;
  event: DiskEvent;
}

/** Its streams are the disks, by name. */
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
  private facts: DiskFacts = { disks: [], services: [] };
  private sampledAtMs = 0;
  private readonly writebackAtMs = new Map<string, number>();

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
    return this.writer?.isBehind ? WRITING_MS : this.samplingMs;
  }

  get isEpisode(): boolean {
    return [...this.disks.values()].some(({ step }) => isPressure(step.state) || step.state.writeLimit);
  }

  isUnchanged(atMs: number): boolean {
    if (this.writer?.isBehind || this.samplingMs !== PACE_MS.rest) return false;
    return this.disabledReason !== undefined || (this.sampler?.isQuiet(atMs) ?? true);
  }

  setTopology(topology: Topology): void {
    this.topology = topology;
    this.recheckAtMs = 0;
    this.sampler?.setTopology(topology);
    this.track();
  }

  receive(input: DiskInput): void {
    if (!this.sampler) return;
    if ('writeback' in input) this.sampler.writeback = input.writeback;
    if (!('facts' in input)) return;
    this.facts = input.facts;
    this.sampler.setFacts(input.facts);
    this.track();
  }

  observe(observed: Observed | undefined): void {
    if (this.isObserving !== (observed !== undefined)) this.recheckAtMs = 0;
    this.isObserving = observed !== undefined;
    if (this.sampler) this.sampler.observedPids = diskPidsOf(observed?.containers ?? []);
  }

  sample(atMs: number, last: LastSteps<DiskTypes>): Map<string, Sampled<DiskSample>> | undefined {
    if (this.writer?.isBehind && atMs - this.sampledAtMs < NEARLY * this.samplingMs) return undefined;
    this.sampledAtMs = atMs;
    if (this.isOn && atMs >= this.recheckAtMs) {
      this.disabledReason = diskDisabledReason(this.host.hierarchies, this.topology, this.isObserving)?.detail;
      this.recheckAtMs = atMs + RECHECK_MS[this.disabledReason ? 'obstructed' : 'clear'];
    }
    const samples = this.disabledReason ? new Map<string, DiskSample>() : this.sampler?.sample(atMs);
    if (!samples) return undefined;
    for (const id of this.usedAtMs.keys()) if (!samples.has(id)) this.usedAtMs.delete(id);
    for (const [id, seenAtMs] of this.writebackAtMs) if (atMs - seenAtMs >= SHOWN_FOR_MS) this.writebackAtMs.delete(id);
    const readings = new Map<string, Sampled<DiskSample>>();
    let pressureMs = 0;
    for (const [id, sample] of samples) {
      if (sample.yarn.ios > 0 || sample.pods.length > 0 || sample.beyondCap) this.usedAtMs.set(id, atMs);
      if (sample.beyondCap?.writeback) this.writebackAtMs.set(id, atMs);
      const before = last.get(id)?.step.state;
      if (before && isPressure(before)) pressureMs = sample.spanMs;
      readings.set(id, { sample, isInForce: this.isCapped(id), isIdle: !this.wasUsed(id, atMs) });
    }
    this.pressureSeconds += pressureMs / 1e3;
    return readings;
  }

  apply(disks: LastSteps<DiskTypes>, mode: Mode, atMs: number): void {
    this.disks = disks;
    const caps = new Map<string, number>();
    for (const [name, { step }] of disks) {
      if (step.capBytesPerSecond !== null) for (const id of this.entriesOf(name)) caps.set(id, step.capBytesPerSecond);
    }
    if (this.writer)
      this.writer.isAlert =
        [...disks.values()].some(({ sample }) => sample.pods.length > 0) || this.samplingMs !== PACE_MS.rest;
    this.writer?.apply(mode === 'observe' ? null : caps, atMs);
    const busy = [...disks].filter(([, { sample }]) => sample.all.ios > 0).flatMap(([name]) => this.entriesOf(name));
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
    const devices = shown.map(([, last]) => this.statusOf(last));
    const steps = [...this.disks.values()].map(({ step }) => step);
    const writeLimit = Math.min(...steps.map((step) => step.writeLimitBytesPerSecond ?? Number.POSITIVE_INFINITY));
    return {
      disk: {
        disabledReason: this.isOn ? (this.disabledReason ?? failure) : 'disk.protect is false',
        devices,
        pressureSeconds: this.pressureSeconds,
        isRaised: steps.some(({ isRaised }) => isRaised),
        // Hadoop spreads its files evenly, and a process's count names no disk.
        writeLimitBytesPerSecond: Number.isFinite(writeLimit)
          ? writeLimit * Math.max(1, this.writebackAtMs.size)
          : null,
        isUnsupported: this.disabledReason !== undefined && this.topology.yarn !== null,
        contested: this.writer?.isContested(atMs) ?? false,
      },
    };
  }

  close(): void {
    this.writer?.close();
    this.sampler?.close();
  }

  private get samplingMs(): number {
    const isAlert = [...this.disks.values()].some(
      ({ step: { state } }) => state.isContested || state.episode || state.writeLimit || state.causes.writeback,
    );
    const awaitsBurst = ({ step: { state } }: LastStep<DiskTypes>): boolean =>
      state.isContested &&
      !state.episode &&
      [...state.known.keys()].some((pod) => recall(state.known, pod, this.sampledAtMs)?.lastCap);
    if ([...this.disks.values()].some(awaitsBurst)) return PACE_MS.awaiting;
    return isAlert ? PACE_MS.alert : PACE_MS.rest;
  }

  private statusOf({ step, sample }: LastStep<DiskTypes>): DeviceStatus {
    const { device, spanMs, yarn, beyondCap = {} } = sample;
    const rateOf = (bytes: number): number => Math.round((bytes * 1e3) / spanMs);
    const withWriteback = { ...yarn, bytes: yarn.bytes + (beyondCap.writeback ?? 0) };
    return {
      device,
      yarnBytesPerSecond: rateOf(withWriteback.bytes),
      beyondCap: Object.fromEntries(Object.entries(beyondCap).map(([source, bytes]) => [source, rateOf(bytes)])),
      yarnShare: yarnShareOf({ ...sample, yarn: withWriteback }),
      capBytesPerSecond: step.capBytesPerSecond,
      inForce: this.isCapped(device),
      verdicts: verdictsOf(step.state),
      mechanism: this.facts.disks.find(({ name }) => name === device)?.mechanism ?? 'none',
      causes: SOURCES.flatMap((source) => {
        const verdicts = step.state.causes[source]?.verdicts ?? [];
        return verdicts.length > 0 ? { source, verdicts, remedy: this.remedyFor(source) } : [];
      }),
    };
  }

  private remedyFor(source: Source): string | null {
    const service = this.facts.services.find(({ name }) => name === source);
    if (!service) return null;
    if (!service.isGoverned) return `set disk.${SERVICE_KEYS[service.name]}: true to govern it`;
    return service.cgroup || this.host.hierarchies.blkio?.version === 1 ? null : OWN_UNIT_FIX;
  }

  private track(): void {
    const governed = this.facts.services.flatMap(({ isGoverned, cgroup }) => (isGoverned && cgroup) || []);
    this.writer?.track(this.topology.yarn?.path, [...new Set(governed)], monotonicMs());
  }

  private entriesOf(name: string): string[] {
    return this.sampler?.stacks.entriesOf(name) ?? [];
  }

  private isCapped(name: string): boolean {
    return this.entriesOf(name).some((id) => this.writer?.isCapped(id));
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
  lossesIn: diskLosses,
  open: (host, { protect }) => new DiskDriver(host, protect),
};

import { type DiskHooks, DiskKeeper } from '../cgroup/disk-keeper.js';
import { diskObstacle } from '../cgroup/disk-obstacle.js';
import { DiskSampler } from '../cgroup/disk-sampler.js';
import type { DeviceStatus, DiskOriginals, DiskSample, DiskSettings, DiskStatus } from '../model/disk.js';
import { messageOf } from '../model/errors.js';
import type { Steering } from '../model/steering.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { diskDecision } from '../policy/decisions.js';
import { yarnShareOf } from '../policy/disk-harm.js';
import {
  abandonDisk,
  type DiskState,
  INITIAL_DISK_STATE,
  plannedCap,
  stepDisk,
  verdictsOf,
} from '../policy/disk-plan.js';
import type { RecordingHooks } from './recorder.js';

const PACE_MS = { rest: 500, alert: 200 };
// The topology follows the cpu hierarchy, and says nothing when a cgroup gets its io controller.
const RECHECK_MS = { obstructed: 2000, clear: 30_000 };
const SHOWN_FOR_MS = 60_000;

interface Disk {
  state: DiskState;
  sample: DiskSample;
  usedAtMs: number;
}

/** Samples, plans and caps each disk, on the control thread. Whatever fails here fails for disks alone. */
export class DiskControl {
  private readonly parts: { sampler: DiskSampler; keeper: DiskKeeper } | undefined;
  private disks = new Map<string, Disk>();
  private topology: Topology | undefined;
  private obstacle: string | undefined;
  private trouble: string | undefined;
  private recheckAtMs = 0;
  private pressureSeconds = 0;

  constructor(
    private readonly hierarchies: Hierarchies,
    private settings: DiskSettings,
    private readonly hooks: DiskHooks & RecordingHooks,
  ) {
    const { blkio } = hierarchies;
    if (!settings.protect) this.obstacle = 'disk.protect is false';
    else if (blkio) this.parts = { sampler: new DiskSampler(hierarchies, blkio), keeper: new DiskKeeper(blkio, hooks) };
  }

  get paceMs(): number {
    const isAlert = [...this.disks.values()].some(({ state }) => state.isContested || state.episode);
    return isAlert ? PACE_MS.alert : PACE_MS.rest;
  }

  get status(): DiskStatus {
    const shown = [...this.disks].filter(([, { sample, usedAtMs }]) => sample.atMs - usedAtMs < SHOWN_FOR_MS);
    const devices = shown.map(
      ([id, { state, sample }]): DeviceStatus => ({
        device: sample.device,
        yarnBytesPerSecond: Math.round((sample.yarn.bytes * 1e3) / sample.spanMs),
        yarnShare: yarnShareOf(sample),
        capBytesPerSecond: plannedCap(state, this.settings),
        inForce: this.parts?.keeper.isCapped(id) ?? false,
        verdicts: verdictsOf(state),
      }),
    );
    return { idleReason: this.obstacle ?? this.trouble ?? null, devices, pressureSeconds: this.pressureSeconds };
  }

  follow(topology: Topology): void {
    this.topology = topology;
    this.recheckAtMs = 0;
    this.parts?.sampler.follow(topology);
    this.parts?.keeper.follow(topology.yarn?.path, monotonicMs());
  }

  confirm(journalled: DiskOriginals[]): void {
    this.parts?.keeper.confirm(journalled);
  }

  /** Without `acts` it decides and reports, but writes nothing except to put back what it had capped. */
  tick(atMs: number, acts: boolean, steering: Steering): void {
    this.settings = { ...this.settings, steering };
    if (!this.settings.protect || !this.topology) return;
    try {
      if (atMs >= this.recheckAtMs) {
        this.obstacle = diskObstacle(this.hierarchies, this.topology)?.detail;
        this.recheckAtMs = atMs + RECHECK_MS[this.obstacle ? 'obstructed' : 'clear'];
      }
      if (this.parts) this.control(this.parts.sampler, this.parts.keeper, atMs, acts);
    } catch (error) {
      // A cap that nothing watches would never be lifted.
      this.trouble = messageOf(error);
      this.replan(new Map(), atMs);
      this.lift(atMs);
    }
  }

  lift(atMs: number): void {
    this.parts?.keeper.lift(atMs);
  }

  close(): void {
    this.parts?.keeper.close();
  }

  private control(sampler: DiskSampler, keeper: DiskKeeper, atMs: number, acts: boolean): void {
    const samples = this.obstacle ? new Map() : sampler.sample(atMs);
    if (samples) this.replan(samples, atMs);
    const caps = new Map<string, number>();
    for (const [id, { state }] of this.disks) {
      const cap = plannedCap(state, this.settings);
      if (cap !== null) caps.set(id, cap);
    }
    keeper.apply(acts ? caps : null, atMs);
    const busy = [...this.disks].filter(([, { sample }]) => sample.all.ios > 0).map(([id]) => id);
    if (acts) keeper.prime(busy, atMs);
    this.trouble = undefined;
  }

  private replan(samples: Map<string, DiskSample>, atMs: number): void {
    const disks = new Map<string, Disk>();
    let pressureMs = 0;
    for (const [id, sample] of samples) {
      const before = this.disks.get(id);
      const isInForce = this.parts?.keeper.isCapped(id) ?? false;
      const [checkpoint, { settings }] = [before?.state ?? INITIAL_DISK_STATE, this];
      const { state, events } = stepDisk(checkpoint, sample, settings, isInForce);
      const isUsed = sample.yarn.ios > 0 || sample.pods.length > 0;
      const usedAtMs = isUsed ? atMs : (before?.usedAtMs ?? Number.NEGATIVE_INFINITY);
      disks.set(id, { state, sample, usedAtMs });
      if (atMs - usedAtMs < SHOWN_FOR_MS) {
        const taken = { sample, isInForce, context: { settings }, decision: diskDecision(state, settings) };
        this.hooks.record({ type: 'step', resource: 'disk', ...taken, checkpoint, after: state });
      }
      if (before?.state.episode) pressureMs = sample.spanMs;
      for (const event of events) this.hooks.emit(event);
    }
    for (const [id, { state, sample }] of this.disks) {
      if (disks.has(id)) continue;
      for (const event of abandonDisk(state, { ...sample, atMs }, this.settings)) this.hooks.emit(event);
    }
    this.disks = disks;
    this.pressureSeconds += pressureMs / 1e3;
  }
}

import type { Config } from '../config/schema.js';
import type { Cause, Epoll } from '../kernel/epoll.js';
import type { ControlLimits } from '../model/ceilings.js';
import type { Observed } from '../model/containers.js';
import type { SettingEvent } from '../model/events.js';
import type { Context, Policy, PolicyStep } from '../model/interfaces/policy.js';
import type { PodLoss } from '../model/metering.js';
import type { Mode } from '../model/mode.js';
import type { Cgroup, Controller, Hierarchies, Topology } from '../model/topology.js';
import type { ScanRequest } from './memory/model.js';

export interface ResourceTypes {
  /** The runner adds the planned limits at each step. */
  settings: { controlLimits?: ControlLimits };
  sample: { atMs: number };
  step: PolicyStep;
  decision: object;
  /** Its keys of `status --json`. */
  status: object;
  originals: Cgroup;
  /** What the main thread finds out for it. */
  input: unknown;
  event: { type: string };
}

/** The last step of one stream. The CPU and memory have one stream each, and the disks one for each device. */
export interface LastStep<Types extends ResourceTypes> {
  sample: Types['sample'];
  step: Types['step'];
}

export type LastSteps<Types extends ResourceTypes> = ReadonlyMap<string, LastStep<Types>>;

export interface Sampled<Sample> {
  sample: Sample;
  isInForce: boolean;
  /** Nobody uses the device, so a trace does without the step. */
  isIdle?: boolean;
}

/** What the control thread lends a driver. */
export interface DriverHost<Types extends ResourceTypes> {
  hierarchies: Hierarchies;
  topology: Topology;
  config: Config;
  epoll: Epoll;
  /** The originals that an earlier run journalled. */
  inherited: Types['originals'][];
  emit(event: Types['event'] | SettingEvent): void;
  /** Asks for these to be journalled; `Driver.confirm` is the answer. */
  journal(originals: Types['originals'][]): void;
  /** Asks for the cgroups to be discovered again. */
  rescan(): void;
  /** Asks for a scan of processes; `Driver.receive` is the answer. */
  scanMemory(request: ScanRequest): void;
}

/**
 * Reads and writes the kernel for one resource, on the control thread. It decides nothing, and never waits for the
 * network, a disk or the log. Any method but `status` and `close` may throw: the runner then calls `failSafe`.
 */
export interface Driver<Types extends ResourceTypes> {
  /** The time between samples, as things stand. */
  readonly paceMs: number;
  /** While this is true, the runner's steps are kept in a trace. */
  readonly isEpisode: boolean;
  /** A change of this is reported to the main thread at once, even without an event. */
  readonly changeKey?: string;
  /** The least time between two samples after a wake-up. */
  readonly leastSpacingMs?: number;
  /** Whether a sample now could change the plan. Without this, it is sampled only at its pace. */
  wakesFor?(cause: Cause): boolean;
  /** By a few cheap reads, whether a sample now could change nothing. The runner then leaves it out, for a few seconds at most. */
  isUnchanged?(atMs: number): boolean;
  setTopology(topology: Topology): void;
  /** The containers to count beside YARN's cgroup. Undefined in the modes that act, which could not limit them. */
  observe(observed: Observed | undefined): void;
  /** By stream. One that is left out has gone. Undefined means nothing new, and the last steps then stand. */
  sample(atMs: number, last: LastSteps<Types>, mode: Mode): ReadonlyMap<string, Sampled<Types['sample']>> | undefined;
  /** A fuller sample, if the step asks for one. The step is then taken again. */
  resample?(step: Types['step']): Types['sample'] | undefined;
  /** Writes what the steps plan. In `observe` it writes nothing, except to restore the originals. */
  apply(streams: LastSteps<Types>, mode: Mode, atMs: number): void;
  /** Lifts whatever must not stand unwatched. If it `isLast`, the thread is ending, so no write may be left for later. */
  failSafe(atMs: number, isLast: boolean): void;
  confirm(journalled: Types['originals'][]): void;
  receive?(input: Types['input']): void;
  /** Undefined holds back the first report. `failure` is why the last tick failed, if it did. */
  status(atMs: number, failure: string | null): Types['status'] | undefined;
  close(): void;
}

/** Something that YARN takes from pods, and that is sampled, planned and limited on the control thread. */
export interface Resource<Types extends ResourceTypes> {
  readonly name: string;
  /** The key of its `JournalSection`, and the hierarchy of the cgroups that are listed there. */
  readonly journal: { key: string; controller: Controller };
  readonly policy: Policy<Context<Types['settings']>, Types['sample'], Types['step'], Types['decision']>;
  /** Pure, since a replay calls it for another configuration. */
  settings(config: Config): Types['settings'];
  /** The time that pods lost to YARN in a sample, which came `spanMs` after the one before. */
  lossesIn(sample: Types['sample'], step: Types['step'], spanMs: number): PodLoss[];
  open(host: DriverHost<Types>, settings: Types['settings']): Driver<Types>;
  /** Whether the error must end the process. Any other stops this resource alone, until a tick succeeds. */
  isFatal?(error: unknown): boolean;
}

export type TypesOf<One> = One extends Resource<infer Types> ? Types : never;

/** For a resource that has one stream. */
export const onlyStream = <Value>(value: Value): Map<string, Value> => new Map([['', value]]);

import type { Application } from './containers.js';
import type { DiskSample, DiskSettings } from './disk.js';
import type { Event } from './events.js';
import type { MemorySample, MemorySettings } from './memory.js';
import type { Mode, PolicySettings } from './plan.js';
import type { Sample } from './sample.js';

export const TRACE_VERSION = 1;
/** Raise it when the shape of any policy's state changes. Older checkpoints are then passed over. */
export const STATE_VERSION = 2;

/** What each resource's policy is given, and what it decides. A context seldom changes. */
export interface Policies {
  cpu: {
    context: { settings: PolicySettings };
    sample: Sample;
    decision: { limitCores: number | null; offerShare: number | null };
  };
  memory: {
    context: { settings: MemorySettings; powers: { mode: Mode; canPreempt: boolean } };
    sample: MemorySample;
    decision: {
      limitBytes: number | null;
      offerShare: number | null;
      reclaimBytes: number;
      admission: string;
      preempt: string[];
      killed: string[];
    };
  };
  disk: {
    context: { settings: DiskSettings };
    sample: DiskSample;
    decision: { capBytesPerSecond: number | null };
  };
}

export type Traced = keyof Policies;

/** Turns a recorded context into that of another configuration. */
export type Variation = <Resource extends Traced>(
  resource: Resource,
  context: Policies[Resource]['context'],
  atMs: number,
) => Policies[Resource]['context'];

export type StepOf<Resource extends Traced> = {
  type: 'step';
  resource: Resource;
  sample: Policies[Resource]['sample'];
  /** Whether the last decision was carried out. */
  isInForce: boolean;
  decision: Policies[Resource]['decision'];
  /** Where it differs from the last step's. */
  context?: Policies[Resource]['context'];
  /** The policy's state before this step, where that does not follow from the last one. */
  checkpoint?: unknown;
};

export type TraceStep = { [Resource in Traced]: StepOf<Resource> }[Traced];

/** Each disk has a policy of its own. */
export function streamOf(step: TraceStep): string {
  return step.resource === 'disk' ? `disk ${step.sample.device}` : step.resource;
}

export interface TraceHeader {
  type: 'header';
  version: number;
  stateVersion: number;
  release: string;
  host: string;
  /** Added to any `atMs`, it gives epoch time. */
  epochMs: number;
  /** The sections of the configuration that the policy depends on. */
  config: Record<string, unknown>;
}

export type TraceRecord =
  | TraceStep
  | { type: 'event'; atMs: number; event: Event }
  | { type: 'names'; pods: Record<string, string> }
  | { type: 'applications'; atMs: number; applications: Application[] };

export interface Trace {
  header: TraceHeader;
  records: TraceRecord[];
  /** The lines that could not be read. */
  damaged: number[];
}

/** What the control thread hands over. */
export interface Recorded {
  /** It begins a new trace. */
  isFirst: boolean;
  steps: TraceStep[];
  isLast: boolean;
}

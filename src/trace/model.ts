import type { Application } from '../model/containers.js';
import type { Context, StepRecord } from '../model/interfaces/policy.js';
import type { ResourceName, TypesByName } from '../resources/index.js';
import type { DaemonEvent } from '../telemetry/views.js';
import type { CapacityRecord } from '../yarn/capacity/model.js';

export const TRACE_VERSION = 2;
/** Raise it when the shape of any policy's state changes. Older checkpoints are then passed over. */
export const STATE_VERSION = 2;
/** How far a trace reaches back before its episode. */
export const LEAD_MS = 5000;
export const LONGEST_MS = 300_000;

type ResourceRecord<Name extends ResourceName> = StepRecord<
  Name,
  Context<TypesByName[Name]['settings']>,
  TypesByName[Name]['sample'],
  TypesByName[Name]['decision']
>;

export type TraceStep = CapacityRecord | { [Name in ResourceName]: ResourceRecord<Name> }[ResourceName];
export type Traced = TraceStep['resource'];
export type StepOf<Name extends Traced> = Extract<TraceStep, { resource: Name }>;
export type TraceContext = NonNullable<TraceStep['context']>;

/** Turns a recorded context into that of another configuration. */
export type Variation = (resource: Traced, context: TraceContext, atMs: number) => TraceContext;

export const podsIn = ({ sample }: TraceStep): { pod: string }[] => ('pods' in sample ? sample.pods : []);

/** Each device has a state of its own. */
export function streamOf(step: TraceStep): string {
  return 'device' in step.sample ? `${step.resource} ${step.sample.device}` : step.resource;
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

/** What a trace is found by. Its times are epoch times. */
export interface Contents {
  type: 'contents';
  fromMs: number;
  toMs: number;
  applications: string[];
  /** Those that lost a container. */
  evicted: string[];
}

export type TraceRecord =
  | Contents
  | { type: 'running'; applications: string[] }
  | TraceStep
  | { type: 'event'; atMs: number; event: DaemonEvent }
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

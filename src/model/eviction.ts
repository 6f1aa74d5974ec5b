import { type Amount, parseDuration, parsePercent } from './units.js';

/** The available memory at which another program evicts pods. */
export interface Threshold {
  owner: 'kubelet' | 'koordlet';
  available: Amount;
}

/** koordlet's is a share of what is used. */
export const koordletThresholdAt = (used: number): Threshold => ({
  owner: 'koordlet',
  available: { fraction: 1 - used },
});

export interface EvictionSettings {
  localKills: boolean;
  /** How long harm may last while the RM is being waited for. */
  patienceMs: number;
  graceMs: number;
  /** The fraction of YARN's memory that a planned shrink may preempt in a minute. */
  ratePerMinute: number;
  starved: boolean;
}

export const EVICTION_ROUTES = ['rm', 'local'] as const;

export const EVICTION_REASONS = [
  'headroom',
  'oom',
  'thrashing',
  'planned',
  'starved',
  'disk_space',
  'overcommit',
] as const;

export type EvictionReason = (typeof EVICTION_REASONS)[number];

/** What to add to the reason for an eviction, where the victim itself made the shortage. */
export const describeOwnPart = ({ reason, isCause }: { reason: EvictionReason; isCause?: boolean }): string =>
  isCause ? `, through its own ${reason === 'disk_space' ? 'writes' : 'growth'}` : '';

/** `closed` places nothing. `held` only replaces containers that finish. */
export type Admission = 'open' | 'held' | 'closed';

/** What the memory plan asks of the RM. */
export interface MemoryRequest {
  offerShare: number | null;
  admission: Admission;
  /** The containers that the RM is to preempt. */
  preempt: string[];
  /** Those of them whose own growth or writes make the shortage. */
  causes?: string[];
  /** The containers that have been killed here, and whose place must not be filled. */
  killed: string[];
  /** Why memory must come back now. */
  pressure: EvictionReason | null;
  /** What is over the target, and can wait for a planned shrink. */
  excessBytes: number;
}

/** What the plan for disk space asks of the RM. */
export interface SpaceRequest {
  isClosed: boolean;
  preempt: string[];
}

export const NO_SPACE_REQUEST: SpaceRequest = { isClosed: false, preempt: [] };

/** The RM knows only memory, so it is by memory that a node is closed and its containers are preempted. */
export function withSpaceRequest<Request extends MemoryRequest>(memory: Request, space: SpaceRequest): Request {
  if (!space.isClosed) return memory;
  const pressure = memory.pressure ?? (space.preempt.length > 0 ? 'disk_space' : null);
  const preempt = [...new Set([...memory.preempt, ...space.preempt])];
  const causes = pressure === 'disk_space' ? space.preempt : memory.causes;
  return { ...memory, admission: 'closed', preempt, ...(causes && { causes }), pressure };
}

export interface ContainerEvicted {
  type: 'container_evicted';
  resource: 'memory';
  container: string;
  route: (typeof EVICTION_ROUTES)[number];
  reason: EvictionReason;
  unreclaimableBytes: number | null;
  /** Its own growth or writes made the shortage. */
  isCause?: true;
}

type EvictionKeys = Record<'patience' | 'grace' | 'rate', string> & Record<'localKills' | 'starved', boolean>;

export function evictionSettings({ localKills, patience, grace, rate, starved }: EvictionKeys): EvictionSettings {
  const times = { patienceMs: parseDuration(patience), graceMs: parseDuration(grace) };
  return { localKills, ...times, ratePerMinute: parsePercent(rate), starved };
}

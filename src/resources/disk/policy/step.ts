import type { Policy } from '../../../model/interfaces/policy.js';
import type { DiskDecision, DiskEvent, DiskSample, DiskSettings, DiskVerdict } from '../model.js';
import { type Causes, updateCauses } from './causes.js';
import { type CapState, capInPlaceOfPriority, type Outcome, search, watch } from './episode.js';
import { type Classed, NO_WINDOW, yarnShareOf } from './harm.js';
import { capOf } from './search.js';
import { arePodsBusy, isCrowded, NO_STARVATION, type Starvation, updateStarvation } from './starvation.js';
import { updateWriteLimit, type WriteLimit } from './write-limit.js';

/** The policy's state for one disk. */
export interface DiskState extends CapState {
  starvation: Starvation;
  causes: Causes;
  writeLimit: WriteLimit | null;
}

export const INITIAL_DISK_STATE: DiskState = {
  isContested: false,
  window: NO_WINDOW,
  known: new Map(),
  harmedSinceMs: new Map(),
  episode: null,
  starvation: NO_STARVATION,
  causes: {},
  writeLimit: null,
};

export interface DiskStep extends DiskDecision {
  state: DiskState;
  events: DiskEvent[];
}

export function plannedCap({ episode }: CapState, { floorBytesPerSecond }: DiskSettings): number | null {
  return episode && capOf(episode.search, floorBytesPerSecond);
}

export const isPressure = ({ episode }: CapState): boolean => Boolean(episode?.affectedPods.length);

const isRaised = ({ starvation }: DiskState): boolean => starvation.raised !== null;

const writeLimitOf = ({ writeLimit }: DiskState): number | null => writeLimit && Math.round(writeLimit.bytesPerSecond);

export function verdictsOf({ episode }: CapState): DiskVerdict[] {
  if (!episode?.affectedPods.length) return [];
  const protectedPods = [...episode.search.protectedPods.values()];
  return protectedPods.length > 0 ? protectedPods.map(({ verdict }) => verdict) : episode.affectedPods;
}

function eventsOf(
  before: DiskState,
  step: Outcome & { state: DiskState },
  sample: DiskSample,
  settings: DiskSettings,
): DiskEvent[] {
  const { state, release = 'no_harm', excused = [] } = step;
  const disk = { resource: 'disk', device: sample.device } as const;
  const verdicts = verdictsOf(state);
  const events: DiskEvent[] = excused.map((one) => ({ type: 'pod_excused', ...disk, ...one }));
  if (isPressure(state) && !isPressure(before)) {
    const yarnBytesPerSecond = Math.round((sample.yarn.bytes * 1e3) / sample.spanMs);
    events.push({ type: 'pressure_started', ...disk, verdicts, yarnShare: yarnShareOf(sample), yarnBytesPerSecond });
  }
  const fromBytesPerSecond = plannedCap(before, settings);
  const toBytesPerSecond = plannedCap(state, settings);
  if (fromBytesPerSecond !== toBytesPerSecond) {
    const reason = state.episode?.search.reason ?? 'lifted';
    events.push({ type: 'limit_changed', ...disk, fromBytesPerSecond, toBytesPerSecond, reason, verdicts });
  }
  if (isRaised(before) !== isRaised(state)) events.push({ type: 'priority_changed', ...disk, low: !isRaised(state) });
  if (writeLimitOf(before) !== writeLimitOf(state))
    events.push({ type: 'write_limit_changed', ...disk, toBytesPerSecond: writeLimitOf(state) });
  if (before.episode && isPressure(before) && !isPressure(state)) {
    events.push({ type: 'pressure_ended', ...disk, durationMs: sample.atMs - before.episode.sinceMs, reason: release });
  }
  return events;
}

function withClasses(sample: DiskSample, { controlLimits }: DiskSettings): Classed {
  const pods = sample.pods.map((one) =>
    controlLimits?.training.has(one.pod) ? { ...one, trainingTolerance: controlLimits.tolerances.training.disk } : one,
  );
  return { ...sample, pods };
}

/** A cap takes the place of the priority as YARN is raised, and either one's end is the other's. */
function exchange(
  before: DiskState,
  starvation: Starvation,
  { known, episode }: CapState,
  sample: Classed,
): Pick<DiskState, 'starvation' | 'episode'> {
  if (!starvation.raised) return { starvation, episode: episode?.affectedPods.length ? episode : null };
  const standing =
    episode ?? (!isRaised(before) && arePodsBusy(starvation) ? capInPlaceOfPriority(known, sample) : null);
  const isOver = !standing && !isCrowded(starvation, sample.atMs);
  return { starvation: isOver ? { ...starvation, raised: null } : starvation, episode: standing };
}

/** One step for one disk. `isInForce` says whether YARN was under the planned cap during the sample. */
export function stepDisk(before: DiskState, given: DiskSample, settings: DiskSettings, isInForce: boolean): DiskStep {
  const sample = withClasses(given, settings);
  const { floorBytesPerSecond: floor } = settings;
  const judged = updateStarvation(before.starvation, sample, floor, plannedCap(before, settings));
  const outcome =
    before.episode && isInForce
      ? search(before, before.episode, sample, settings, judged.raised !== null)
      : watch(before, sample, settings);
  const { starvation, episode } = exchange(before, judged, outcome.state, sample);
  const causes = updateCauses(before.causes, sample, outcome.state.known, settings);
  const limited = updateWriteLimit(before.writeLimit, sample, { causes, known: outcome.state.known }, settings);
  const state = { ...outcome.state, episode, starvation, causes, ...limited };
  return {
    state,
    capBytesPerSecond: plannedCap(state, settings),
    isRaised: isRaised(state),
    writeLimitBytesPerSecond: writeLimitOf(state),
    events: eventsOf(before, { ...outcome, state }, sample, settings),
  };
}

export const DISK_POLICY: Policy<{ settings: DiskSettings }, DiskSample, DiskStep, DiskDecision> = {
  initial: INITIAL_DISK_STATE,
  step: (state, sample, { settings }, isInForce) => stepDisk(state, sample, settings, isInForce),
  decisionOf: ({ state: _, events: __, ...decision }) => decision,
  abandon: (state, last, { settings }) =>
    eventsOf(state, { state: INITIAL_DISK_STATE, release: 'unwatched' }, last, settings),
};

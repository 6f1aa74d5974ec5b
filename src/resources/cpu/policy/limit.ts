// Each write refills the quota, so a limit that follows every wobble does not limit. Steps are fractions of the node.
const STEP = { sudden: 0.02, small: 0.05, large: 0.25 };
// On a large node 5% is many cores, which YARN should not have to do without.
const MOST_SMALL_CORES = 2;
// Five periods, so that the refills of small steps add a fifth to the quota at most.
const SPACING_MS = 500;

export interface Limit {
  cores: number | null;
  changedAtMs: number;
}

export interface Sudden {
  begunCores: number;
  endedCores: number;
}

export interface LimitTarget {
  atMs: number;
  /** Null when nothing holds YARN under its capacity. */
  cores: number | null;
  capacityCores: number;
  floorCores: number;
  nodeCores: number;
  sudden: Sudden;
  /** Harm has outlasted the last cut. */
  isDeepened?: boolean;
}

/** Follows the target at once where it matters, and otherwise in few steps. */
export function updateLimit(limit: Limit, target: LimitTarget): Limit {
  const { atMs, nodeCores, floorCores, capacityCores, sudden } = target;
  if (target.cores === null) return limit.cores === null ? limit : { cores: null, changedAtMs: atMs };
  const smallCores = Math.min(MOST_SMALL_CORES, STEP.small * nodeCores);
  const cores = target.cores < floorCores + smallCores / 2 ? floorCores : target.cores;
  const fall = (limit.cores ?? capacityCores) - cores;
  const isSettled = atMs - limit.changedAtMs >= SPACING_MS;
  const isOutOfBounds = limit.cores !== null && (limit.cores < floorCores || limit.cores > capacityCores);
  const moves =
    isOutOfBounds ||
    (target.isDeepened && fall > 0) ||
    Math.abs(fall) >= STEP.large * nodeCores ||
    Math.min(Math.abs(fall), fall > 0 ? sudden.begunCores : sudden.endedCores) >= STEP.sudden * nodeCores ||
    (isSettled && (Math.abs(fall) >= smallCores || (cores === floorCores && fall > 0)));
  return moves ? { cores, changedAtMs: atMs } : limit;
}

// A history is a list of means over this long, oldest first. The other lengths are counts of them.
export const POINT_MS = 5000;
// Twenty minutes, which holds the longest period twice, so that the stored points alone show it.
export const HISTORY_POINTS = 240;
// The forecast is of the mean over the next 30 s.
export const HORIZON = 6;
// An error counts for less with each point, and for a third after ten minutes. So no old error need be kept.
export const DECAY = 1 - 1 / 120;

export interface History {
  points: readonly number[];
  /** For each point, the mean of the 30 s that end with it. */
  means: readonly number[];
}

/** The mean of the last `count` of every `step`th value, or of as many as there are. */
export function meanOfLast(values: readonly number[], count: number, step = 1): number {
  let sum = 0;
  let taken = 0;
  for (let at = values.length - 1; at >= 0 && taken < count; at -= step, taken++) sum += values[at] ?? 0;
  return sum / taken;
}

export function withLast<T>(values: readonly T[], value: T, most: number): T[] {
  const kept = values.slice(1 - most);
  kept.push(value);
  return kept;
}

export const historyOf = (points: readonly number[]): History => ({
  points,
  means: points.map((_, at) => meanOfLast(points.slice(Math.max(0, at + 1 - HORIZON), at + 1), HORIZON)),
});

export function extend(before: History, point: number): History {
  const points = withLast(before.points, point, HISTORY_POINTS);
  return { points, means: withLast(before.means, meanOfLast(points, HORIZON), HISTORY_POINTS) };
}

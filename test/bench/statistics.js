export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => sum(values) / values.length;

/** By nearest rank. */
export function percentile(values, fraction) {
  return values.toSorted((a, b) => (a === b ? 0 : a - b))[Math.ceil(fraction * values.length) - 1];
}

/** `error` is the standard error of the mean, and 0 where there is none to be had. */
export function spreadOf(values) {
  const middle = mean(values);
  const variance = sum(values.map((value) => (value - middle) ** 2)) / (values.length - 1);
  const error = Math.sqrt(variance / values.length) || 0;
  return { mean: middle, least: Math.min(...values), most: Math.max(...values), error };
}

/** By more than two standard errors of the difference. The steadier side's error counts, or one bad round would excuse itself. */
export const isClearlyOver = (a, b) => a.mean - b.mean > 2 * Math.SQRT2 * Math.min(a.error, b.error);

export const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

export type Labels = Record<string, string>;
type Value = number | boolean | null | undefined;
/** A figure that is unknown has no series, rather than a zero. */
export type Series = [Labels, Value][];
export type Gauges<Source> = [name: string, help: string, labelNames: string[], read: (source: Source) => Series][];

export const one = (value: Value): Series => [[{}, value]];

export const chosen = (label: string, options: readonly string[], value: string): Series =>
  options.map((option) => [{ [label]: option }, option === value]);

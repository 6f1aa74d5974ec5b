import * as v from 'valibot';

const Figures = v.record(v.string(), v.optional(v.number()));

const KeptCounters = v.object({ sum: Figures, shownFromMs: v.number() });
export type KeptCounters = v.InferOutput<typeof KeptCounters>;

const KeptByName = v.object({
  named: v.array(v.tuple([v.string(), KeptCounters])),
  other: KeptCounters,
  unknown: KeptCounters,
});
export type KeptByName = v.InferOutput<typeof KeptByName>;

/** By application. */
const KeptAwaiting = v.array(v.tuple([v.string(), v.object({ figures: Figures, sinceMs: v.number() })]));
export type KeptAwaiting = v.InferOutput<typeof KeptAwaiting>;

/** What the ledger's checkpoint keeps, so that a restart loses nothing that has yet to be scraped. Times are by `monotonicMs`. */
export const Kept = v.object({
  awaiting: KeptAwaiting,
  queues: KeptByName,
  namespaces: KeptByName,
  node: KeptCounters,
  observed: KeptCounters,
});
export type Kept = v.InferOutput<typeof Kept>;

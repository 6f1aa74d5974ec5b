import * as v from 'valibot';
import { StoredEntry } from './format.js';

export const CHECKPOINT_NAME = 'ledger';

const figure = v.number();

/** How far a container has been counted. Times are by `monotonicMs`. */
const Cursor = v.object({
  id: v.string(),
  startedAtMs: figure,
  allocation: v.optional(v.object({ memoryMb: figure, vcores: figure })),
  allocatedToMs: figure,
  usageUs: v.optional(figure),
  cores: figure,
  unreclaimableBytes: figure,
  wasWithheld: v.optional(v.boolean()),
  /** What an eviction would lose. */
  work: v.object({ coreSeconds: figure, gibSeconds: figure }),
});
export type Cursor = v.InferOutput<typeof Cursor>;

const Cursors = v.object({
  epochMs: figure,
  atMs: figure,
  yarnUsageUs: v.optional(figure),
  containers: v.array(Cursor),
});
export type Cursors = v.InferOutput<typeof Cursors>;

/** The entries that may not be in an hour's file yet, and the counters that they end at. One write keeps both. */
export const Checkpoint = v.object({
  entries: v.array(StoredEntry),
  cursors: Cursors,
  /** The metrics' totals at the same moment. They check the shape themselves. */
  metrics: v.optional(v.unknown()),
});
export type Checkpoint = v.InferOutput<typeof Checkpoint>;

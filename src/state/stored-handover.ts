import * as v from 'valibot';
import { MODES } from '../model/plan.js';

/** An operator's `cotenant mode`, for the next daemon. It holds only while the configured mode is the same. */
export const StoredHandover = v.object({ mode: v.picklist(MODES), insteadOf: v.picklist(MODES), untilMs: v.number() });
export type Handover = v.InferOutput<typeof StoredHandover>;

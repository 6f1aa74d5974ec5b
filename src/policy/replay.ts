import {
  type Policies,
  STATE_VERSION,
  type StepOf,
  streamOf,
  type Trace,
  type Traced,
  type TraceStep,
  type Variation,
} from '../model/trace.js';
import { DECIDE, INITIAL_STATES, type States } from './decisions.js';

/** A stretch of steps in which one part of the decision was not the recorded one. */
export interface Difference {
  stream: string;
  decision: string;
  fromMs: number;
  toMs: number;
  steps: number;
  /** At its first step. */
  recorded: unknown;
  replayed: unknown;
}

export interface Replay {
  steps: number;
  differingSteps: number;
  differences: Difference[];
  /** Those that lack a context, or that the policy could not take. */
  skippedSteps: number;
}

type Memory = {
  [Resource in Traced]: Map<string, { state: States[Resource]; context: Policies[Resource]['context'] }>;
};

// Math.exp may differ in its last digit between machines.
const isSame = (a: unknown, b: unknown): boolean =>
  typeof a === 'number' && typeof b === 'number'
    ? Math.abs(a - b) <= 1e-9 * Math.max(1, Math.abs(a))
    : JSON.stringify(a) === JSON.stringify(b);

function decideAgain<Resource extends Traced>(
  step: StepOf<Resource>,
  stream: string,
  memory: Memory,
  { header }: Trace,
  variation: Variation | undefined,
): Record<string, unknown> | undefined {
  const { resource, sample } = step;
  const known = memory[resource].get(stream);
  const context = step.context ?? known?.context;
  if (!context) return undefined;
  const checkpoint = header.stateVersion === STATE_VERSION ? (step.checkpoint as States[Resource]) : undefined;
  const before = checkpoint ?? known?.state ?? INITIAL_STATES[resource];
  try {
    const { state, decision } = DECIDE[resource](before, step, variation?.(resource, context, sample.atMs) ?? context);
    memory[resource].set(stream, { state, context });
    return decision;
  } catch {
    // A trace is a file, and its checkpoints and contexts are not checked field by field.
    return undefined;
  }
}

/** Runs the samples through the policy again. They stay as they were recorded, whatever it now decides. */
export function replay(trace: Trace, variation?: Variation): Replay {
  const memory: Memory = { cpu: new Map(), memory: new Map(), disk: new Map() };
  const open = new Map<string, Difference>();
  const result: Replay = { steps: 0, differingSteps: 0, differences: [], skippedSteps: 0 };
  for (const step of trace.records.filter((record): record is TraceStep => record.type === 'step')) {
    const [stream, { atMs }] = [streamOf(step), step.sample];
    const now = decideAgain<Traced>(step, stream, memory, trace, variation);
    result[now ? 'steps' : 'skippedSteps']++;
    let differs = false;
    for (const [decision, recorded] of now ? Object.entries(step.decision) : []) {
      const [key, replayed] = [`${stream} ${decision}`, now?.[decision]];
      if (isSame(recorded, replayed)) {
        open.delete(key);
        continue;
      }
      const difference = open.get(key) ?? { stream, decision, fromMs: atMs, toMs: atMs, steps: 0, recorded, replayed };
      if (difference.steps++ === 0) result.differences.push(difference);
      difference.toMs = atMs;
      open.set(key, difference);
      differs = true;
    }
    result.differingSteps += Number(differs);
  }
  return result;
}

// A model of a node's CPU with the idle class, host services and the floor's weight, around the real policy.
import { INITIAL_CPU_STATE, stepCpu } from '../../../../dist/resources/cpu/policy/step.js';
import { DEFAULTS } from '../../../rigs/models/simulation.js';

const STEP_MS = 50;

export class CpuNode {
  state = INITIAL_CPU_STATE;
  atMs = 0;
  events = [];
  /** The cores that each would use, and what the main thread counts. */
  wants = { pods: 0, host: 0, yarn: 0, jvms: 0, hasStartingMaster: false };
  /** The part of its floor that the highest weight gets YARN. */
  weightYields = 1;
  /** Cores that nobody may use. */
  barredCores = 0;

  constructor({ nodeCores = 4, hasPsi = true, ...settings } = {}) {
    Object.assign(this, { nodeCores, hasPsi, settings: { ...DEFAULTS, prevent: true, ...settings } });
  }

  of(type) {
    return this.events.filter((event) => event.type === type);
  }

  /** Returns each step, as its plan with the cores that each side got. */
  run(forMs, wants) {
    Object.assign(this.wants, wants);
    return Array.from({ length: Math.round(forMs / STEP_MS) }, () => this.#step());
  }

  /** Pods outweigh the host, and a raised YARN outweighs both. */
  #shareOut() {
    const [{ wants }, nodeCores] = [this, this.nodeCores - this.barredCores];
    const { floor, lowPriority, limitCores } = this.plan?.cpu ?? {};
    const mayCores = Math.min(wants.yarn, floor?.isRaised ? floor.cores : (limitCores ?? nodeCores));
    const firstCores = floor?.isRaised ? mayCores * this.weightYields : 0;
    const pods = Math.min(wants.pods, nodeCores - firstCores);
    const leftCores = nodeCores - pods;
    const yarn = Math.min(mayCores, Math.max(firstCores, leftCores - wants.host, lowPriority ? 0 : leftCores / 2));
    return { pods, yarn, host: Math.min(wants.host, leftCores - yarn) };
  }

  #step() {
    this.atMs += STEP_MS;
    const [{ atMs, nodeCores, wants }, got, spanUs] = [this, this.#shareOut(), STEP_MS * 1e3];
    const [podsUs, yarnUs, hostUs] = [got.pods, got.yarn, got.host].map((cores) => cores * spanUs);
    const sample = {
      atMs,
      spanUs,
      nodeCores,
      usage: { podsUs, yarnUs, nodeUs: podsUs + yarnUs + hostUs, nodeManagerUs: 0 },
      yarnStall: this.hasPsi ? Number(got.yarn < wants.yarn - 1e-9) : undefined,
      yarnDemand: { runnable: Math.ceil(wants.yarn), jvms: wants.jvms, hasStartingMaster: wants.hasStartingMaster },
      pods: [],
    };
    const { state, plan, events } = stepCpu(this.state, sample, this.settings, true);
    Object.assign(this, { state, plan });
    this.events.push(...events);
    return { atMs, ...plan, ...got };
  }
}

export const meanOf = (steps, side) => steps.reduce((sum, one) => sum + one[side], 0) / steps.length;

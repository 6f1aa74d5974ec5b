import type { PodIndex } from '../../ceilings/policy/pod-index.js';
import { fullNameOf } from '../../ceilings/policy/pod-index.js';
import type { PodLoss, Slowdown } from '../../model/metering.js';
import type { Mode } from '../../model/mode.js';
import type { ControlStatus } from '../../resources/index.js';
import { LOSSES, type PodFigures } from '../model.js';
import { addSlowdown, addTo } from '../sums.js';
import type { Stretch } from './account.js';
import { type Standing, slowdownsIn } from './slowdowns.js';

export interface NodeReading {
  slowdowns: Slowdown[];
  /** When those that were carried out stood. */
  stretches: Stretch[];
  pods: Map<string, PodFigures>;
  /** YARN's CPU time above a limit that was only planned. */
  overLimitSeconds: number;
}

const newReading = (): NodeReading => ({ slowdowns: [], stretches: [], pods: new Map(), overLimitSeconds: 0 });

/** Adds up the control thread's reports between two readings. */
export class NodeMeter {
  private standing: Standing[] = [];
  private standingAtMs = 0;
  private overLimitSeconds = 0;
  private reading = newReading();

  report(control: ControlStatus, mode: Mode, atMs: number): void {
    this.advance(atMs);
    this.standing = slowdownsIn(control, mode);
    const total = control.cpu.overLimitSeconds;
    // A reload starts the total again.
    this.reading.overLimitSeconds += total < this.overLimitSeconds ? total : total - this.overLimitSeconds;
    this.overLimitSeconds = total;
  }

  /** `losses` is by resource. */
  lose(losses: Record<string, PodLoss[]>, { byCgroup }: PodIndex): void {
    for (const [resource, { figure }] of Object.entries(LOSSES)) {
      for (const [path, seconds] of losses[resource] ?? []) {
        const pod = byCgroup.get(path);
        addTo(this.reading.pods, pod ? fullNameOf(pod) : path, { [figure]: seconds });
      }
    }
  }

  take(atMs: number): NodeReading {
    this.advance(atMs);
    const { reading } = this;
    this.reading = newReading();
    return reading;
  }

  private advance(atMs: number): void {
    const seconds = (atMs - this.standingAtMs) / 1e3;
    const { slowdowns, stretches } = this.reading;
    for (const standing of this.standing) {
      addSlowdown(slowdowns, { ...standing, seconds });
      if (standing.isPlanned) continue;
      const last = stretches.findLast(({ kind }) => kind === standing.kind);
      if (last?.toMs === this.standingAtMs) last.toMs = atMs;
      else stretches.push({ kind: standing.kind, fromMs: this.standingAtMs, toMs: atMs });
    }
    this.standingAtMs = atMs;
  }
}

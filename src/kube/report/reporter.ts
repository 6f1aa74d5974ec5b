import { isDeepStrictEqual } from 'node:util';
import type { PlannedLimits } from '../../ceilings/planner.js';
import { allocationToReport } from '../../ceilings/policy/batch.js';
import type { Amounts } from '../../model/ceilings.js';
import { codeOf, messageOf } from '../../model/errors.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics } from '../../model/interfaces/task.js';
import type { Harm } from '../../model/interfaces/view.js';
import type { KubePod } from '../../model/kube.js';
import { OBSERVING } from '../../model/mode.js';
import { type Rate, type Sustained, takeTurn, updateSustained } from '../../model/timing/pacing.js';
import { monotonicMs } from '../../model/units.js';
import type { SyncStatus } from '../../yarn/capacity/model.js';
import type { YarnOperatorWatch } from '../koordinator/yarn-operator.js';
import type { KubeLink } from '../watch/link.js';
import type { NodeRecord } from '../watch/node.js';
import type { KubeJournal } from './journal.js';
import { entryIn, type Marks, NO_MARKS, patchFor, patchNode } from './node-metadata.js';
import { applyColocationNode, createPodEvent } from './objects.js';

// Each Node write wakes every controller that watches nodes.
const RATES = {
  node: { burst: 6, periodMs: 10_000 },
  status: { burst: 6, periodMs: 30_000 },
  event: { burst: 10, periodMs: 30_000 },
} satisfies Record<string, Rate>;
// For all nodes together.
const STATUS_WRITES_PER_SECOND = 50;
const FIRST_SPAN_MS = 1000;
const REPEAT_EVENT_MS = 600_000;
// Nothing else expires an entry, so that of a dead NodeManager would keep pods out for good.
const REPORT_LAPSES_MS = 300_000;

export interface ReporterSettings {
  pressureAfterMs: number;
  /** The fraction of the node that YARN always keeps. */
  cpuFloor: number;
}

/** What the reporter needs of the daemon's status. */
export interface NodeSummary {
  colocationStatus: object;
  isPressed: boolean;
  yarn: SyncStatus;
  nodeCores: number;
}

export interface ReporterInputs extends Pick<NodeBasics, 'mode' | 'action'> {
  planned: Pick<PlannedLimits, 'podIndex' | 'rules' | 'pool'>;
}

/** Writes what the fleet is to see: marks on the Node, the node's status, and Events on harmed pods. */
export class KubeReporter {
  private readonly restedAtMs = { node: 0, status: 0, event: 0 };
  private readonly errors = new Map<keyof typeof RATES, string>();
  private sustained: Sustained | undefined;
  private roundAtMs = monotonicMs();
  private syncedAtMs = monotonicMs();
  private statusDueAtMs: number | undefined;
  private isStopping = false;
  private applied: object | undefined;
  private patchedVersion: string | undefined;
  /** By pod and reason. */
  private readonly events = new Map<
    string,
    { atMs: number; unsent?: [KubePod, { reason: string; message: string }] }
  >();

  constructor(
    private readonly link: KubeLink,
    private readonly yarnOperator: YarnOperatorWatch,
    private readonly journal: Journal<KubeJournal>,
    private readonly settings: ReporterSettings,
  ) {}

  get error(): string | null {
    return [...this.errors.values()][0] ?? null;
  }

  /** For every report of the control thread, since an episode can be shorter than a round. */
  notice(harms: Harm[], { mode, planned }: ReporterInputs): void {
    for (const { verdict, reason, explain } of harms) {
      const pod = planned.podIndex.byCgroup.get(verdict.pod);
      const key = `${pod?.uid} ${reason}`;
      if (!pod || this.events.has(key)) continue;
      const [harm, action] = explain();
      const message = `${harm}; ${mode === 'observe' ? `${OBSERVING}, so nothing is done` : action}`;
      this.events.set(key, { atMs: monotonicMs(), unsent: [pod, { reason, message }] });
    }
  }

  async round(summary: NodeSummary, inputs: ReporterInputs): Promise<void> {
    const spanMs = monotonicMs() - this.roundAtMs;
    const record = this.link.watch.nodeRecord;
    this.roundAtMs += spanMs;
    for (const [key, { atMs }] of this.events) if (this.roundAtMs - atMs >= REPEAT_EVENT_MS) this.events.delete(key);

    const before = this.sustained ?? { levelMs: 0, isOn: false };
    // The rest before pressure began may have been long.
    const countedMs = before.levelMs === 0 ? Math.min(spanMs, FIRST_SPAN_MS) : spanMs;
    this.sustained = updateSustained(before, summary.isPressed, countedMs, this.settings.pressureAfterMs);
    if (!record) {
      // The resource may have been deleted meanwhile.
      this.applied = undefined;
      return;
    }
    await this.yarnOperator.checkLease();
    const marks = { allocation: this.allocationOf(summary, inputs, record), isPressed: this.sustained.isOn };
    // A daemon that has only ever observed must not undo an earlier one's marks.
    if (inputs.action !== 'watch') await this.mark(record, inputs.action === 'release' ? NO_MARKS : marks);
    await this.applyInTurn(summary.colocationStatus, summary.yarn.nodes ?? 1);
    for (const event of this.events.values()) {
      const { unsent } = event;
      const { access, watch } = this.link;
      if (unsent && (await this.write('event', () => createPodEvent(watch.api, access.nodeName, ...unsent)))) {
        delete event.unsent;
      }
    }
  }

  /** The round in progress makes no further write, since the restore waits for it. */
  stopWriting(): void {
    this.isStopping = true;
  }

  async sayStopped(): Promise<void> {
    this.isStopping = false;
    this.restedAtMs.status = 0;
    if (this.applied) await this.apply({ health: 'Stopped' });
  }

  private allocationOf(
    { yarn, nodeCores }: NodeSummary,
    { mode, planned: { rules, pool } }: ReporterInputs,
    record: NodeRecord,
  ): Amounts | null {
    // Only Koordinator reads it.
    if (pool?.source !== 'koordinator' || yarn.state === 'off') return null;
    if (yarn.state !== 'failing') this.syncedAtMs = monotonicMs();
    if (monotonicMs() - this.syncedAtMs > REPORT_LAPSES_MS) return null;
    const { used, floor } = yarn;
    const present = entryIn(record);
    if (!used || !floor || pool.isStale) return present?.isOurs ? present.amounts : null;
    const holdings = { mode, used, floor: floor.size, floorCores: this.settings.cpuFloor * nodeCores };
    return allocationToReport(rules.batch.report, pool.size, holdings);
  }

  private async mark(record: NodeRecord, marks: Marks): Promise<void> {
    const { access, watch } = this.link;
    const patch = patchFor(record, marks, !this.yarnOperator.isAtWork);
    if (!patch) this.errors.delete('node');
    // The watch has not shown our last write yet.
    if (!patch || record.resourceVersion === this.patchedVersion) return;
    await this.write('node', async () => {
      await this.journal.update(() => ({ marked: access }));
      await patchNode(watch.api, access.nodeName, patch);
      this.patchedVersion = record.resourceVersion;
    });
  }

  /** A change of policy, a schedule or a failover changes every node's status at once. */
  private async applyInTurn(summary: object, nodes: number): Promise<void> {
    const turnMs = (1e3 * nodes) / STATUS_WRITES_PER_SECOND;
    this.statusDueAtMs ??= this.roundAtMs + turnMs * Math.random();
    if (this.roundAtMs < this.statusDueAtMs) return;
    this.statusDueAtMs = this.roundAtMs + turnMs * (0.5 + Math.random());
    await this.apply(summary);
  }

  private async apply(summary: object): Promise<void> {
    const { access, watch } = this.link;
    const { node } = watch.view;
    if (!node || isDeepStrictEqual(summary, this.applied)) return;
    const owner = { name: access.nodeName, uid: node.uid };
    if (await this.write('status', () => applyColocationNode(watch.api, owner, summary))) this.applied = summary;
  }

  /** Returns whether it needs no further try. */
  private async write(kind: keyof typeof RATES, action: () => Promise<unknown>): Promise<boolean> {
    const next = takeTurn(this.restedAtMs[kind], RATES[kind], monotonicMs());
    if (next === null || this.isStopping) return false;
    this.restedAtMs[kind] = next;
    try {
      await action();
      this.errors.delete(kind);
      return true;
    } catch (error) {
      // A conflict only means that the watch is behind.
      if (codeOf(error) !== 'HTTP_409') this.errors.set(kind, messageOf(error));
      return kind === 'event' && /^HTTP_4(0[034]|22)$/.test(codeOf(error) ?? '');
    }
  }
}

import { isDeepStrictEqual } from 'node:util';
import { applyColocationNode, createPodEvent } from '../kube/fleet-view.js';
import type { NodeRecord } from '../kube/node.js';
import { entryIn, type Marks, NO_MARKS, patchFor, patchNode } from '../kube/node-marks.js';
import { codeOf, messageOf } from '../model/errors.js';
import type { Journal } from '../model/journal.js';
import type { KubePod } from '../model/kube.js';
import type { Status } from '../model/status.js';
import type { Amounts } from '../model/steering.js';
import { monotonicMs } from '../model/units.js';
import { allocationToReport } from '../policy/batch.js';
import { followSustained, type Rate, type Sustained, takeTurn } from '../policy/pacing.js';
import { harmsIn, summaryOf } from '../telemetry/fleet-summary.js';
import type { KubeLink } from './kube-link.js';
import type { RivalWatch } from './rival-watch.js';
import type { Course } from './steerer.js';

// Each Node write wakes every controller that watches nodes.
const RATES = {
  node: { burst: 6, periodMs: 10_000 },
  status: { burst: 6, periodMs: 30_000 },
  event: { burst: 10, periodMs: 30_000 },
} satisfies Record<string, Rate>;
// For all nodes together.
const STATUS_WRITES_PER_SECOND = 50;
const REPEAT_EVENT_MS = 600_000;
// Nothing else expires an entry, so that of a dead NodeManager would keep pods out for good.
const REPORT_LAPSES_MS = 300_000;

export interface ReporterSettings {
  pressureAfterMs: number;
  /** The fraction of the node that YARN always keeps. */
  cpuFloor: number;
}

/** Writes what the fleet is to see: marks on the Node, the node's status, and Events on harmed pods. */
export class FleetReporter {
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
    private readonly rival: RivalWatch,
    private readonly journal: Journal,
    private readonly settings: ReporterSettings,
  ) {}

  get error(): string | null {
    return [...this.errors.values()][0] ?? null;
  }

  /** For every report of the control thread, since an episode can be shorter than a round. */
  notice(status: Status, { roster }: Course): void {
    for (const { pod: path, ...said } of harmsIn(status)) {
      const pod = roster.byCgroup.get(path);
      const key = `${pod?.uid} ${said.reason}`;
      if (pod && !this.events.has(key)) this.events.set(key, { atMs: monotonicMs(), unsent: [pod, said] });
    }
  }

  /** `hasActed` is false for a daemon that has only ever observed, and so must not undo an earlier one's marks. */
  async round(status: Status, course: Course, hasActed: boolean): Promise<void> {
    const [spanMs, record] = [monotonicMs() - this.roundAtMs, this.link.watch.nodeRecord];
    this.roundAtMs += spanMs;
    for (const [key, { atMs }] of this.events) if (this.roundAtMs - atMs >= REPEAT_EVENT_MS) this.events.delete(key);
    const isPressed = harmsIn(status).length > 0 || status.memory?.pressure != null;
    const before = this.sustained ?? { levelMs: 0, isOn: false };
    this.sustained = followSustained(before, isPressed, spanMs, this.settings.pressureAfterMs);
    if (!record) {
      // The resource may have been deleted meanwhile.
      this.applied = undefined;
      return;
    }
    await this.rival.checkLease();
    const marks = { allocation: this.allocationOf(status, course, record), isPressed: this.sustained.isOn };
    if (hasActed) await this.mark(record, status.mode === 'observe' ? NO_MARKS : marks);
    await this.applyInTurn(summaryOf(status), status.yarn.nodes ?? 1);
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
    [this.isStopping, this.restedAtMs.status] = [false, 0];
    if (this.applied) await this.apply({ health: 'Stopped' });
  }

  private allocationOf({ mode, yarn, cpu }: Status, { rules, pool }: Course, record: NodeRecord): Amounts | null {
    // Only Koordinator reads it.
    if (pool?.source !== 'koordinator' || yarn.state === 'off') return null;
    if (yarn.state !== 'failing') this.syncedAtMs = monotonicMs();
    if (monotonicMs() - this.syncedAtMs > REPORT_LAPSES_MS) return null;
    const { used, floor } = yarn;
    const present = entryIn(record);
    if (!used || !floor || pool.isStale) return present?.isOurs ? present.amounts : null;
    const holdings = { mode, used, floor: floor.size, floorCores: this.settings.cpuFloor * cpu.nodeCores };
    return allocationToReport(rules.batch.report, pool.size, holdings);
  }

  private async mark(record: NodeRecord, marks: Marks): Promise<void> {
    const { access, watch } = this.link;
    const patch = patchFor(record, marks, !this.rival.isAtWork);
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

import type { Resources } from '../../model/hadoop.js';
import type { Journal } from '../../model/interfaces/journal.js';
import { type NodeIdentity, readConfiguredSize } from '../client/node-manager.js';
import type { NodeReport } from '../client/node-report.js';
import type { HadoopRest } from '../client/rest.js';
import type { NodeJournal, NodeOriginal, SyncSettings } from './model.js';
import { eachResource } from './policy/minimum-offer.js';
import { hasMark, markedAbove } from './policy/size-marks.js';

/** Once the daemon has resized the node, the RM's figure is an echo, and only the journal knows the full size. */
export class FullSize {
  /** yarn-operator has been at work, and what it left is not the full size either. */
  hasYielded = false;

  constructor(
    private readonly settings: SyncSettings,
    private readonly journal: Journal<NodeJournal>,
    private readonly nodeManager: HadoopRest,
  ) {}

  /** Only if it `acts` is the journal brought up to date. `hasRestarted` means that its entry is of an earlier NodeManager. */
  async find(
    { nodeId, startedAt }: NodeIdentity,
    node: NodeReport,
    acts: boolean,
  ): Promise<{ original: NodeOriginal; hasRestarted?: true }> {
    const { settings, journal, nodeManager } = this;
    // The journal may have been lost while the node was small.
    const size = eachResource((key) => Math.max(node.total[key], settings.stated.size[key] ?? 0));
    const fresh = {
      nodeId,
      nodeManagerStartedAt: startedAt,
      size,
      ...settings.access,
      nodeManager: nodeManager.baseUrl,
    };
    const known = journal.contents.node;
    if (!known) {
      const configured = this.hasYielded ? await readConfiguredSize(nodeManager) : {};
      return { original: { ...fresh, ...(await this.beforeOvercommit(node, { ...size, ...configured })) } };
    }
    if (known.nodeId === nodeId && known.nodeManagerStartedAt === startedAt) {
      const { overcommitMs } = known;
      const original = { ...fresh, size: known.size, ...(overcommitMs !== undefined && { overcommitMs }) };
      // An earlier run's keytab or addresses may be gone by the time of a restore.
      if (acts) await journal.update(() => ({ node: original }));
      return { original };
    }
    if (node.healthReportedAt < startedAt)
      throw new Error(`the restarted NodeManager ${nodeId} has not registered yet`);
    if (acts) await journal.update(() => ({ node: null }));
    return { original: fresh, hasRestarted: true };
  }

  /** The journal may also have been lost while the node was overcommitted, which its size then shows. */
  private async beforeOvercommit(
    { total }: NodeReport,
    size: Resources,
  ): Promise<Pick<NodeOriginal, 'size' | 'overcommitMs'>> {
    const { stated, capacity, eviction, overcommit } = this.settings;
    const isMarked = hasMark(total.memoryMb, 'overcommitted') || hasMark(total.memoryMb, 'draining');
    // One size in sixteen has a mark by accident.
    if (!isMarked || overcommit === undefined) return { size };
    const { memoryMb = size.memoryMb } = {
      ...capacity,
      ...stated.size,
      ...(await readConfiguredSize(this.nodeManager)),
    };
    const mostMb = Math.ceil(overcommit * Math.max(memoryMb, capacity.memoryMb ?? 0));
    const isOurs = memoryMb < total.memoryMb && total.memoryMb <= markedAbove(mostMb, 'overcommitted');
    return isOurs ? { size: { ...size, memoryMb }, overcommitMs: eviction.graceMs } : { size };
  }
}

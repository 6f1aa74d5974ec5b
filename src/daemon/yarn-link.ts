import type { Config } from '../config/schema.js';
import { syncSettings } from '../config/settings.js';
import type { Emit } from '../model/events.js';
import type { Journal } from '../model/journal.js';
import type { Action, Stated } from '../model/plan.js';
import { StoredClusterSize } from '../state/stored-cluster-size.js';
import { NodeSync } from '../yarn/node-sync.js';
import type { Wishes } from '../yarn/preemptor.js';
import type { Keepsake, Keepsakes } from './keepsakes.js';
import { SyncRounds } from './sync-rounds.js';

export interface YarnLinkHooks {
  emit: Emit;
  action(): Action;
  wishes(): Wishes;
  onMayPreemptChange(): void;
}

/** The sync with the RM, its pace, and the memory of the cluster's size that lets a restart keep that pace. */
export class YarnLink {
  readonly sync: NodeSync;
  readonly rounds: SyncRounds;
  private readonly clusterSize: Keepsake<{ nodes: number }>;

  constructor(
    { config, stated, journal }: { config: Config; stated: Stated; journal: Journal },
    keepsakes: Keepsakes,
    private readonly hooks: YarnLinkHooks,
  ) {
    this.clusterSize = keepsakes.open('cluster', StoredClusterSize);
    const nodes = config.yarn.nodes ?? this.clusterSize.found?.nodes;
    this.sync = new NodeSync({ ...syncSettings(config, stated), nodes }, journal, hooks.emit);
    this.rounds = new SyncRounds(this.sync, () => this.round());
  }

  /** The RM is given the benefit of the doubt until it has been asked about the node. */
  get mayPreempt(): boolean {
    const { state, reported, canPreempt } = this.sync.status;
    return canPreempt || (state === 'waiting' && reported === null);
  }

  stop(): Promise<void> {
    this.sync.abort();
    return this.rounds.stop();
  }

  private async round(): Promise<number> {
    const [hooks, mayPreempt, before] = [this.hooks, this.mayPreempt, this.sync.status];
    const action = hooks.action();
    const delayMs = await this.sync.reconcile(hooks.wishes, action === 'keep' ? 'resize' : action);
    const { nodes } = this.sync.status;
    if (mayPreempt !== this.mayPreempt) hooks.onMayPreemptChange();
    // One is also the guess where the RM did not say.
    if (nodes !== null && nodes > 1 && nodes !== before.nodes) await this.clusterSize.keep({ nodes });
    return delayMs;
  }
}

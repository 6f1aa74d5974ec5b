import { ClusterView } from '../../config/cluster-view.js';
import type { StateStore, StoredState } from '../../journal/state-store.js';
import type { KubeAccess } from '../../model/kube.js';
import { ClusterWatch, emptyView } from './cluster-watch.js';

// With nothing remembered, a policy may be about to say `observe`. Pods are not left unprotected for longer than this.
const FIRST_WORD_MS = 3000;
const SAVE_AFTER_MS = 1000;

/** The watch on the API server, and the memory of it that lets a restart do without the server. */
export class KubeLink {
  readonly watch: ClusterWatch;
  private readonly store: StoredState<ClusterView>;
  private saved: ClusterView;
  private saving: NodeJS.Timeout | undefined;
  private onNews = (): void => {};

  constructor(
    readonly access: KubeAccess,
    store: StateStore,
  ) {
    this.store = store.open('kubernetes', ClusterView);
    const { found } = this.store;
    this.saved = found?.nodeName === access.nodeName ? found : emptyView(access.nodeName);
    this.watch = new ClusterWatch(access, this.saved, () => {
      this.saving ??= setTimeout(() => void this.save(), SAVE_AFTER_MS);
      this.onNews();
    });
  }

  /** Resolves once there is something to go by, or no hope of it soon. */
  async start(onNews: () => void): Promise<void> {
    const remembers = this.saved === this.store.found;
    this.watch.start(remembers);
    if (!remembers) {
      await new Promise<void>((resolve) => {
        setTimeout(resolve, FIRST_WORD_MS).unref();
        this.onNews = () => this.watch.health.state !== 'connecting' && resolve();
      });
    }
    this.onNews = onNews;
  }

  async save(): Promise<void> {
    clearTimeout(this.saving);
    this.saving = undefined;
    if (this.saved === this.watch.view) return;
    this.saved = this.watch.view;
    await this.store.keep(this.saved);
  }
}

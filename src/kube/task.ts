import { isDeepStrictEqual } from 'node:util';
import type { PlannedLimits } from '../ceilings/planner.js';
import type { ClusterView } from '../config/cluster-view.js';
import type { Config } from '../config/schema.js';
import type { StateStore } from '../journal/state-store.js';
import type { Journal } from '../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../model/interfaces/task.js';
import type { Harm } from '../model/interfaces/view.js';
import type { KubeAccess, KubeStatus } from '../model/kube.js';
import { monotonicMs, parseDuration, parsePercent } from '../model/units.js';
import type { DesiredCapacity } from '../yarn/capacity/desired.js';
import { syncSettings } from '../yarn/capacity/settings.js';
import { StoredClusterSize } from '../yarn/capacity/stored-cluster-size.js';
import { type NodeManagerAddress, NodeManagerLocator } from '../yarn/node-manager/pod.js';
import { koordletWarningIn } from './koordinator/koordlet.js';
import { YarnOperatorWatch } from './koordinator/yarn-operator.js';
import type { KubeJournal } from './report/journal.js';
import { KubeReporter, type NodeSummary } from './report/reporter.js';
import { KubeLink } from './watch/link.js';

export const NO_KUBERNETES: KubeStatus = {
  state: 'off',
  error: null,
  nodeName: null,
  policy: null,
  problems: [],
  koordletWarning: null,
  writeError: null,
  relists: 0,
  pool: null,
  pods: [],
};

// A round builds the whole status. Without a change, all that it can find is that a write's turn has come.
const PERIOD_MS = { stirred: 1000, calm: 5000 };

interface Inputs extends NodeBasics {
  planned: PlannedLimits;
  harms: Harm[];
  cluster: ClusterView | undefined;
}

interface Outputs {
  cluster: ClusterView | undefined;
  nodeManager: NodeManagerAddress;
  yieldsTo: DesiredCapacity['yieldsTo'];
}

interface Parts {
  config: Config;
  store: StateStore;
  journal: Journal<KubeJournal>;
  /** Undefined until the control loop has run. */
  summarize(): NodeSummary | undefined;
  warn(topic: string, warning: string | null): void;
}

/** Publishes what the API server says, and reports back to it. */
export class KubeTask implements Task<Inputs> {
  readonly part = 'kubernetes';
  private readonly link: KubeLink;
  private readonly yarnOperator: YarnOperatorWatch;
  private readonly reporter: KubeReporter;
  private readonly stopping = new AbortController();
  private readonly locator: NodeManagerLocator;
  private ranAtMs = 0;
  private summary: NodeSummary | undefined;

  constructor(
    private readonly node: TaskNode<Inputs, Outputs>,
    access: KubeAccess,
    private readonly parts: Parts,
  ) {
    const { kubernetes, cpu } = parts.config;
    const areTrusted = kubernetes?.nodeManagerNamespace !== undefined;
    this.locator = new NodeManagerLocator(syncSettings(parts.config).access, areTrusted, this.stopping.signal);
    this.link = new KubeLink(access, parts.store);
    this.link.watch.fleetSize =
      parts.config.yarn.nodes ?? parts.store.open('cluster', StoredClusterSize).found?.nodes ?? 1;
    this.yarnOperator = new YarnOperatorWatch(this.link.watch);
    this.reporter = new KubeReporter(this.link, this.yarnOperator, parts.journal, {
      pressureAfterMs: parseDuration(kubernetes?.pressureLabelAfter ?? '1m'),
      cpuFloor: parsePercent(cpu.floor),
    });
  }

  get status(): KubeStatus {
    const { watch, access } = this.link;
    const { planned, topology } = this.node.state;
    return {
      ...watch.health,
      nodeName: access.nodeName,
      policy: planned.policy?.name ?? null,
      problems: [...watch.problems, ...(topology.proposalRefusal ? [topology.proposalRefusal] : [])],
      koordletWarning: koordletWarningIn(watch.view, topology.yarnPath),
      writeError: this.reporter.error,
      pool: planned.pool,
      pods: planned.podIndex.pods,
    };
  }

  /** Resolves once there is something to go by, or no hope of it soon. */
  async connect(): Promise<void> {
    const publish = (): void => this.node.publish({ cluster: this.link.watch.view });
    await this.link.start(publish);
    publish();
    this.node.publish({ yieldsTo: (foreign) => this.yarnOperator.isResizing(foreign) });
  }

  notice(before: Inputs, now: Inputs): void {
    if (before.harms !== now.harms) this.reporter.notice(now.harms, now);
    const isNews = before.cluster !== now.cluster || before.mode !== now.mode || before.action !== now.action;
    if (isNews || now.harms.length > 0) this.node.wake(Math.max(0, this.ranAtMs + PERIOD_MS.stirred - monotonicMs()));
  }

  async run(): Promise<number> {
    const { config, summarize, warn } = this.parts;
    this.ranAtMs = monotonicMs();
    const located = await this.locator.locate(this.node.state.planned.podIndex.nodeManagers);
    const { refusals } = this.locator;
    // A pod that only stops answering keeps its place, since it may be restarting. One that is refused must lose it.
    const nodeManager = located ?? (refusals.length > 0 ? { url: config.yarn.nodeManager, nodeId: null } : undefined);
    if (nodeManager) this.node.publish({ nodeManager });
    warn('nodemanager-pod', refusals.join('; ') || null);
    const summary = summarize();
    if (summary?.yarn.nodes) this.link.watch.fleetSize = summary.yarn.nodes;
    if (summary) await this.reporter.round(summary, this.node.state);
    const isNew = !isDeepStrictEqual(summary, this.summary);
    this.summary = summary;
    return PERIOD_MS[!summary || isNew || summary.isPressed || this.reporter.error ? 'stirred' : 'calm'];
  }

  abort(): void {
    this.stopping.abort();
    this.reporter.stopWriting();
    this.link.watch.stop();
  }

  close(): Promise<void> {
    return this.link.save();
  }

  sayStopped(): Promise<void> {
    return this.reporter.sayStopped();
  }
}

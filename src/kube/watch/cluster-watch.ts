import { isDeepStrictEqual } from 'node:util';
import type { ClusterView } from '../../config/cluster-view.js';
import type { KubeAccess, KubePod, KubeStatus } from '../../model/kube.js';
import type { Labels } from '../../model/selector.js';
import { KubeApi } from '../client/api.js';
import { Informer } from '../client/informer.js';
import { koordinatorConfig, NO_KOORDINATOR_SETTINGS, settingsIn } from '../koordinator/config.js';
import { hasBadAllocations } from '../report/node-metadata.js';
import { ALLOCATIONS, type NodeRecord, nodeNamed, ORIGIN } from './node.js';
import { podsOn } from './pods.js';
import { colocationPolicies, type PolicyRecord, policiesFor } from './policies.js';

export const emptyView = (nodeName: string): ClusterView => ({
  nodeName,
  node: null,
  pods: [],
  koordinator: NO_KOORDINATOR_SETTINGS,
  policies: [],
});

export interface Collected {
  pods: KubePod[] | undefined;
  nodes: NodeRecord[] | undefined;
  configMaps: Labels[] | undefined;
  policies: PolicyRecord[] | undefined;
}

/** What has not been listed, or is bad, stays as it was `before`. */
export function viewFrom(before: ClusterView, collected: Collected): { view: ClusterView; problems: string[] } {
  const [record] = collected.nodes ?? [];
  const origin = record?.hasBadOrigin ? (before.node?.origin ?? null) : (record?.node.origin ?? null);
  const node = record ? { ...record.node, origin } : before.node;
  // Without the node's labels, no selector can be judged.
  const config =
    node && collected.configMaps && settingsIn(collected.configMaps[0] ?? {}, node.labels, before.koordinator);
  const chosen = node && collected.policies && policiesFor(collected.policies, node.labels, before.policies);
  const problems = [
    ...(collected.nodes?.length === 0 ? [`there is no node ${before.nodeName}; set kubernetes.nodeName`] : []),
    ...(record?.hasBadOrigin ? [`${ORIGIN} cannot be read; the last good value stays`] : []),
    ...(record && hasBadAllocations(record) ? [`${ALLOCATIONS} cannot be read, so nothing is reported in it`] : []),
    ...(config?.problems ?? []),
    ...(chosen?.problems ?? []),
  ];
  const view = {
    nodeName: before.nodeName,
    node,
    pods: collected.pods ?? before.pods,
    koordinator: config?.settings ?? before.koordinator,
    policies: chosen?.policies ?? before.policies,
  };
  return { view, problems };
}

/** Follows the four things that steer this node. */
export class ClusterWatch {
  readonly api: KubeApi;
  problems: string[] = [];
  /** How many daemons share the server, as far as is known. */
  fleetSize = 1;
  private readonly stopping = new AbortController();
  private readonly informers;
  private isUpdateDue = false;
  private isListed = false;

  /** `view` is what an earlier run last knew. It is a new object only when something in it has changed. */
  constructor(
    { nodeName, kubeconfig }: KubeAccess,
    public view: ClusterView,
    private readonly onChange: () => void,
  ) {
    const api = new KubeApi(kubeconfig, this.stopping.signal);
    const changed = (): void => this.scheduleUpdate();
    const countNodes = (): number => this.fleetSize;
    this.api = api;
    this.informers = {
      pods: new Informer(api, podsOn(nodeName), changed, countNodes),
      nodes: new Informer(api, nodeNamed(nodeName), changed, countNodes),
      configMaps: new Informer(api, koordinatorConfig, changed, countNodes),
      policies: new Informer(api, colocationPolicies, changed, countNodes),
    };
  }

  /** Undefined while it is not known to be current. */
  get nodeRecord(): NodeRecord | undefined {
    const { nodes } = this.informers;
    return nodes.error ? undefined : nodes.items?.[0];
  }

  get health(): Pick<KubeStatus, 'state' | 'error' | 'relists'> {
    const all = Object.values(this.informers);
    const error = all.find((one) => one.error)?.error ?? null;
    return {
      state: error ? 'away' : this.isListed ? 'connected' : 'connecting',
      error,
      relists: all.reduce((sum, { relists }) => sum + relists, 0),
    };
  }

  /** `canWait` lets a fleet that starts together spread out its first lists. */
  start(canWait: boolean): void {
    for (const informer of Object.values(this.informers)) void informer.run(this.stopping.signal, canWait);
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Once for a whole batch of changes. */
  private scheduleUpdate(): void {
    if (this.isUpdateDue) return;
    this.isUpdateDue = true;
    setImmediate(() => {
      this.isUpdateDue = false;
      if (this.stopping.signal.aborted) return;
      const { pods, nodes, configMaps, policies } = this.informers;
      const collected = {
        pods: pods.items,
        nodes: nodes.items,
        configMaps: configMaps.items,
        policies: policies.items,
      };
      const { view, problems } = viewFrom(this.view, collected);
      if (!isDeepStrictEqual(view, this.view)) this.view = view;
      this.problems = problems;
      this.isListed = Object.values(collected).every(Boolean);
      this.onChange();
    });
  }
}

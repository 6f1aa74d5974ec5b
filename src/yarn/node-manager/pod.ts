import { isIPv6 } from 'node:net';
import { messageOf } from '../../model/errors.js';
import type { ClusterAccess } from '../../model/hadoop.js';
import type { KubePod } from '../../model/kube.js';
import { backoffMs } from '../../model/timing/backoff.js';
import { monotonicMs } from '../../model/units.js';
import { Cluster } from '../client/cluster.js';
import { isHereOrAt, isThisHost, splitAddress } from '../client/host-names.js';
import { identifyNode } from '../client/node-manager.js';
import { isListening } from './process.js';

// A NodeManager registers within seconds of its start. A pod that lies must not cost the RM a call each second.
const RETRY = { firstMs: 1000, mostMs: 60_000 };
// A NodeManager that restarts in its pod may come back with another port in its id.
const REIDENTIFY_MS = 10_000;

export interface NodeManagerAddress {
  url: string;
  /** The id that it must give, if it was found through a pod. */
  nodeId: string | null;
}

type LabelledPod = NonNullable<KubePod['nodeManager']>;

/** The id that the RM has confirmed, or why it has not. It stands until then. */
type Verdict = { untilMs: number } & ({ nodeId: string } | { refusal: string; failures: number });

/** Finds the NodeManager among the pods that wear its label. */
export class NodeManagerLocator {
  private verdicts = new Map<string, Verdict>();
  private readonly cluster: Cluster;

  /** If the pods `areTrusted`, only administrators can make them. */
  constructor(
    private readonly access: ClusterAccess,
    private readonly areTrusted: boolean,
    signal?: AbortSignal,
  ) {
    this.cluster = new Cluster(access, signal);
  }

  /** Why pods that answered were not believed, in the last round. */
  get refusals(): string[] {
    return [...this.verdicts].flatMap(([url, verdict]) =>
      'refusal' in verdict ? `the pod at ${url} is not taken for the NodeManager: ${verdict.refusal}` : [],
    );
  }

  /** A NodeManager at the configured address comes first. Undefined if none answers, or none is believed. */
  async locate(pods: LabelledPod[]): Promise<NodeManagerAddress | undefined> {
    const configured = this.access.nodeManager;
    const verdicts = new Map<string, Verdict>();
    try {
      if (pods.length === 0 || !isThisHost(new URL(configured).hostname) || (await isListening(configured)))
        return { url: configured, nodeId: null };
      for (const pod of pods) {
        const url = this.urlOf(pod);
        if (!url || !(await isListening(url))) continue;
        if (this.areTrusted) return { url, nodeId: pod.nodeId };
        const verdict = await this.judge(url, pod);
        verdicts.set(url, verdict);
        // The id is fixed, so that the pod cannot go on to name another node.
        if ('nodeId' in verdict) return { url, nodeId: verdict.nodeId };
      }
      return undefined;
    } finally {
      this.verdicts = verdicts;
    }
  }

  /** Anyone can write the annotation, so only a trusted pod's says where to call. */
  private urlOf({ host: address, nodeId }: LabelledPod): string | undefined {
    const host = address ?? (this.areTrusted && nodeId && splitAddress(nodeId).host);
    if (!host || !(isIPv6(host) || /^[\w.-]+$/.test(host))) return undefined;
    const url = new URL(this.access.nodeManager);
    url.hostname = isIPv6(host) ? `[${host}]` : host;
    return url.href.replace(/\/$/, '');
  }

  private async judge(url: string, pod: LabelledPod): Promise<Verdict> {
    const last = this.verdicts.get(url);
    if (last && monotonicMs() < last.untilMs) return last;
    try {
      this.cluster.nodeManager.baseUrl = url;
      const believedId = last && 'nodeId' in last ? last.nodeId : undefined;
      // One that is slow to answer has not lied.
      const { nodeId } = await identifyNode(this.cluster.nodeManager).catch((error: unknown) =>
        believedId ? { nodeId: believedId } : Promise.reject(error),
      );
      if (pod.nodeId && pod.nodeId !== nodeId)
        throw new Error(`it is ${nodeId}, but its pod’s node-id is ${pod.nodeId}`);
      if (nodeId !== believedId) await this.confirm(nodeId, pod);
      return { nodeId, untilMs: monotonicMs() + REIDENTIFY_MS };
    } catch (error) {
      const failures = last && 'failures' in last ? last.failures : 0;
      return { refusal: messageOf(error), failures: failures + 1, untilMs: monotonicMs() + backoffMs(failures, RETRY) };
    }
  }

  /** The RM keeps a node under the host that it registered with. That is checked first, since it costs no call. */
  private async confirm(nodeId: string, { host }: LabelledPod): Promise<void> {
    if (!(await isHereOrAt(splitAddress(nodeId).host, host)))
      throw new Error(`${nodeId} is neither on this host nor at that pod`);
    if (this.access.resourceManagers.length === 0)
      throw new Error('no ResourceManager can confirm it; set kubernetes.nodeManagerNamespace');
    await (await this.cluster.findActive()).readNode(nodeId);
  }
}

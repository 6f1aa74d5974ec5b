import type { LoadedConfig } from '../config/load.js';
import { kubeAccess, operatorsKubeconfig } from '../config/settings.js';
import { KubeApi } from '../kube/client/api.js';
import { listWhenReady } from '../kube/client/informer.js';
import { clearMarks } from '../kube/report/node-metadata.js';
import { nodeNamed } from '../kube/watch/node.js';
import { podsOn } from '../kube/watch/pods.js';
import { messageOf } from '../model/errors.js';
import { restoreNode } from '../yarn/capacity/journal.js';
import { syncSettings } from '../yarn/capacity/settings.js';
import { Cluster } from '../yarn/client/cluster.js';
import { addressesOf, splitAddress } from '../yarn/client/host-names.js';
import { identifyNode, readConfiguredSize } from '../yarn/client/node-manager.js';

export interface Outcome {
  restored: string[];
  failed: string[];
  /** What there was no way to reach. */
  skipped: string[];
}

/** Either may be the short name, but two full names must be the same. */
const isSameHost = (a: string, b: string): boolean => a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);

/** The ids that the node's NodeManager pods give. Without a namespace, any pod could name another machine's node. */
async function nodeIdsOn(nodeName: string, api: KubeApi, namespace: string | undefined): Promise<string[]> {
  const ids: string[] = [];
  for (const pod of (await listWhenReady(api, podsOn(nodeName))).items.values()) {
    const { host = null, nodeId = null } = pod.nodeManager ?? {};
    if (nodeId === null) continue;
    const isAtPod = async (): Promise<boolean> =>
      host !== null && (await addressesOf(splitAddress(nodeId).host)).includes(host);
    if (namespace === undefined ? await isAtPod() : pod.namespace === namespace) ids.push(nodeId);
  }
  return ids;
}

async function findNodeManagerUrl(nodeName: string, cluster: Cluster, ids: string[]): Promise<string> {
  const nodes = await (await cluster.findActive()).listNodes();
  const byName = nodes.filter(({ id }) => isSameHost(splitAddress(id).host.toLowerCase(), nodeName));
  const [node, other] = byName.length > 0 ? byName : nodes.filter(({ id }) => ids.includes(id));
  if (node && !other) return `${new URL(cluster.nodeManager.baseUrl).protocol}//${node.nodeHTTPAddress}`;
  const found = node ? 'several nodes' : 'no running node';
  throw new Error(`the ResourceManager has ${found} of that name; add --set yarn.nodeManager=URL`);
}

async function restoreSize(
  nodeName: string,
  loaded: LoadedConfig,
  api: KubeApi | undefined,
): Promise<string | undefined> {
  const { config, sources } = loaded;
  const { access, capacity } = syncSettings(config);
  const cluster = new Cluster(access);
  const isThisNode =
    nodeName === kubeAccess({ ...config, kubernetes: { ...config.kubernetes, enabled: true } })?.nodeName;
  const answers = isThisNode && (await identifyNode(cluster.nodeManager).catch(() => false));
  if (!answers && sources['yarn.nodeManager'] !== '--set') {
    const ids = api ? await nodeIdsOn(nodeName, api, config.kubernetes?.nodeManagerNamespace).catch(() => []) : [];
    cluster.nodeManager.baseUrl = await findNodeManagerUrl(nodeName, cluster, ids);
  }
  const { nodeId, startedAt } = await identifyNode(cluster.nodeManager);
  // This machine's Hadoop directory says nothing of another node's size.
  const given = (key: string): boolean => isThisNode || sources[`yarn.capacity.${key}`] === '--set';
  const configured = await readConfiguredSize(cluster.nodeManager);
  const vcores = configured.vcores ?? (given('vcores') ? capacity.vcores : undefined);
  const memoryMb = configured.memoryMb ?? (given('memory') ? capacity.memoryMb : undefined);
  if (!vcores || !memoryMb) {
    throw new Error(
      `${nodeId} does not show its full size; add --set yarn.capacity.vcores=N and .memory=SIZE, or restart it`,
    );
  }
  const original = { ...access, nodeManager: cluster.nodeManager.baseUrl, nodeId, nodeManagerStartedAt: startedAt };
  const isResized = await restoreNode({ ...original, size: { vcores, memoryMb } }, { hasJournal: false });
  return isResized ? `the size of ${nodeId}: ${vcores} vcores, ${memoryMb} MB` : undefined;
}

async function restoreMarks(
  nodeName: string,
  api: KubeApi,
  kubeconfig: string | string[] | undefined,
): Promise<string | undefined> {
  if ((await listWhenReady(api, nodeNamed(nodeName))).items.size === 0) throw new Error('Kubernetes has no such node');
  return (await clearMarks({ nodeName, kubeconfig })) ? `the marks on the node ${nodeName}` : undefined;
}

/** Undoes what the servers hold of a node, without its journal and from any machine. */
export async function restoreLostNode(nodeName: string, loaded: LoadedConfig): Promise<Outcome> {
  const { config } = loaded;
  const outcome: Outcome = { restored: [], failed: [], skipped: [] };
  const attempt = (what: string, action: Promise<string | undefined>): Promise<unknown> =>
    action.then(
      (done) => done && outcome.restored.push(done),
      (error: unknown) => outcome.failed.push(`${what} ${nodeName}: ${messageOf(error)}`),
    );
  const kubeconfig = operatorsKubeconfig(config);
  const hasApi = config.kubernetes?.enabled ?? Boolean(kubeconfig || process.env.KUBERNETES_SERVICE_HOST);
  const api = hasApi ? new KubeApi(kubeconfig) : undefined;
  if (api) await attempt('the marks on the node', restoreMarks(nodeName, api, kubeconfig));
  else outcome.skipped.push('the Node’s marks: set KUBECONFIG or kubernetes.kubeconfig');
  if (config.yarn.resourceManagers.length > 0) await attempt('the size of', restoreSize(nodeName, loaded, api));
  else outcome.skipped.push('the node’s size: set yarn.confDir or yarn.resourceManagers');
  return outcome;
}

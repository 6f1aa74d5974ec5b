import { hasKoordinatorIn } from '../ceilings/cluster-rules.js';
import type { ClusterView } from '../config/cluster-view.js';
import type { Config } from '../config/schema.js';
import { codeOf, messageOf } from '../model/errors.js';
import { type Finding, fail, type Outcome, ok, warn } from '../model/interfaces/finding.js';
import type { KubeAccess, KubePod } from '../model/kube.js';
import { KubeApi } from './client/api.js';
import { ANY_VERSION, type Collection, listWhenReady } from './client/informer.js';
import { missingRights } from './client/rights.js';
import { koordinatorConfig } from './koordinator/config.js';
import { emptyView, viewFrom } from './watch/cluster-watch.js';
import { nodeNamed } from './watch/node.js';
import { NODE_ID, podsOn } from './watch/pods.js';
import { colocationPolicies } from './watch/policies.js';

const APPLY_RBAC = 'apply deploy/kubernetes/rbac.yaml, and bind its role to the daemon’s user';

function fixFor(error: unknown): string {
  const code = codeOf(error) ?? '';
  if (code === 'HTTP_403') return APPLY_RBAC;
  if (code === 'HTTP_401') return 'the token or certificate is not accepted; renew it';
  if (code === 'HTTP_429') return 'the server is busy or has just started; try again';
  if (code === 'CREDENTIALS') return 'check kubernetes.kubeconfig, or the pod’s service account';
  return /CERT|SIGNATURE|TLS/.test(code)
    ? 'check the certificate authority and the server’s name'
    : 'check the server’s address';
}

/** Reads what the daemon would watch, and asks whether it could write. */
export async function checkKubernetes(
  access: KubeAccess | undefined,
): Promise<{ findings: Finding[]; view?: ClusterView }> {
  const name = 'kubernetes';
  if (!access) return { findings: [{ name, ...ok('none configured, so every pod cgroup is protected alike') }] };
  const { nodeName, kubeconfig } = access;
  const api = new KubeApi(kubeconfig, AbortSignal.timeout(10_000));
  const findings: Finding[] = [];
  const list = async <Item>(collection: Collection<Item>): Promise<Item[]> => [
    ...(await listWhenReady(api, collection, ANY_VERSION)).items.values(),
  ];
  try {
    const nodes = await list(nodeNamed(nodeName));
    const pods = await list(podsOn(nodeName));
    const configMaps = await list(koordinatorConfig);
    const policies = await list(colocationPolicies).catch((error: unknown) => {
      if (codeOf(error) !== 'HTTP_404') throw error;
      findings.push({ name, ...warn('there is no ColocationPolicy resource', 'apply deploy/kubernetes/crds.yaml') });
      return [];
    });
    const { view, problems } = viewFrom(emptyView(nodeName), { nodes, pods, configMaps, policies });
    const missing = await missingRights(api, nodeName);
    if (missing.length > 0) findings.push({ name, ...warn(`it may not ${missing.join(', or ')}`, APPLY_RBAC) });
    findings.push(...problems.map((problem) => ({ name, ...(view.node ? warn(problem) : fail(problem)) })));
    const pool = hasKoordinatorIn(view) ? 'Koordinator’s' : 'the daemon’s own';
    const detail = `${nodeName} has ${pods.length} pods; the policy is ${view.policies[0]?.name ?? 'none'}; the batch pool is ${pool}`;
    return { findings: view.node ? [{ name, ...ok(detail) }, ...findings] : findings, view };
  } catch (error) {
    return { findings: [{ name, ...fail(messageOf(error), fixFor(error)) }] };
  }
}

function checkNodeManagerPod({ namespace, name, nodeManager }: KubePod, trusted = namespace): Outcome {
  const pod = `${namespace}/${name}`;
  if (namespace !== trusted)
    return warn(`${pod} has a NodeManager’s label, but is not in ${trusted}`, 'check kubernetes.nodeManagerNamespace');
  if (nodeManager?.nodeId) return ok(`${pod} is ${nodeManager.nodeId}`);
  return warn(`${pod} has no annotation ${NODE_ID}`, 'if it is the chart’s, read the log of its container "escort"');
}

/** What the chart's NodeManagers and its tide rely on. Nothing is said where neither can be in use. */
export function checkCompanions(config: Config, view: ClusterView | undefined): Finding[] {
  const trusted = config.kubernetes?.nodeManagerNamespace;
  const findings = (view?.pods ?? [])
    .filter(({ nodeManager }) => nodeManager)
    .map((pod) => ({ name: 'nodemanager-pod', ...checkNodeManagerPod(pod, trusted) }));
  const policy = view?.policies[0];
  if (config.schedules?.length && policy?.spec.schedules) {
    const detail = `the policy ${policy.name} replaces the file’s schedules, which are those that "cotenant tide" follows`;
    findings.push({ name: 'schedules', ...warn(detail, 'if workloads are scaled by them, keep them in one place') });
  }
  return findings;
}

import { fileURLToPath } from 'node:url';

export const CHART = fileURLToPath(new URL('../../deploy/helm/cotenant', import.meta.url));
/** Neither name is the one in deploy/kubernetes, so that a name which the chart failed to replace would show. */
export const [RELEASE, NAMESPACE, NAME] = ['shield', 'agents', 'shield-cotenant'];
export const DAEMON_SET = `/apis/apps/v1/namespaces/${NAMESPACE}/daemonsets/${NAME}`;

export function installChart(kube, values) {
  const place = ['--namespace', NAMESPACE, '--create-namespace'];
  return kube.helm('upgrade', '--install', RELEASE, CHART, ...place, '--values', kube.write('values.json', values));
}

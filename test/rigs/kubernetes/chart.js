import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from '../wait.js';
import { PORT } from './kube.js';

export const CHART = fileURLToPath(new URL('../../../deploy/helm/cotenant', import.meta.url));
/** Neither name is the one in deploy/kubernetes, so that a name which the chart failed to replace would show. */
export const [RELEASE, NAMESPACE, NAME] = ['shield', 'agents', 'shield-cotenant'];
export const DAEMON_SET = `/apis/apps/v1/namespaces/${NAMESPACE}/daemonsets/${NAME}`;

export function installChart(kube, values) {
  const place = ['--namespace', NAMESPACE, '--create-namespace'];
  return kube.helm('upgrade', '--install', RELEASE, CHART, ...place, '--values', kube.write('values.json', values));
}

/**
 * Does kubelet's part for one of a pod's containers: its volumes appear at their paths in the sandbox's own /run.
 * Returns the container's arguments, its environment, and the pod's own token.
 */
export async function prepareContainer(kube, { metadata, spec }, name) {
  const own = `/api/v1/namespaces/${metadata.namespace}`;
  const { args, env = [], volumeMounts } = spec.containers.find((one) => one.name === name);
  const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: metadata.name };
  const request = `${own}/serviceaccounts/${spec.serviceAccountName}/token`;
  const { token } = (await kube.create(request, { spec: { boundObjectRef } })).status;
  for (const mount of volumeMounts) {
    const volume = spec.volumes.find((one) => one.name === mount.name);
    if (volume.hostPath?.path === mount.mountPath) continue;
    if (!/^(\/var)?\/run\//.test(mount.mountPath)) throw new Error(`${mount.mountPath} is outside the sandbox's /run`);
    mkdirSync(mount.mountPath, { recursive: true });
    for (const { configMap, serviceAccountToken } of volume.projected?.sources ?? [volume]) {
      const files = configMap
        ? (await until(configMap.name, () => kube.get(`${own}/configmaps/${configMap.name}`))).data
        : serviceAccountToken && { [serviceAccountToken.path]: token };
      for (const [file, text] of Object.entries(files ?? {})) writeFileSync(join(mount.mountPath, file), text);
    }
  }
  const fieldOf = ({ fieldRef }) => metadata[fieldRef.fieldPath.replace('metadata.', '')];
  const variables = Object.fromEntries(env.map((one) => [one.name, one.value ?? fieldOf(one.valueFrom)]));
  return {
    args: args.map((arg) => arg.replace(/\$\((\w+)\)/g, (_, key) => variables[key])),
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(PORT), ...variables },
    token,
  };
}

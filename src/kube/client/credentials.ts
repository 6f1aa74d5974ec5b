import { isIPv6 } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { decodeText, readWhole } from '../../config/text-file.js';
import { codeOf, fault, messageOf } from '../../model/errors.js';
import { MIB } from '../../model/units.js';
import { besideFile, type KubeconfigPaths, type KubeUser, readCurrentContext } from './kubeconfig.js';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface Credentials {
  server: string;
  token: string | undefined;
  /** `username:password`, in base64. */
  basic?: string;
  /** The headers for acting as another user. */
  impersonation?: Record<string, string[]>;
  tls: ConnectionOptions;
  /** Call it if the server answers 401. */
  forget?(): void;
}

function readText(path: string): string {
  try {
    return decodeText(readWhole(path, MIB));
  } catch (error) {
    throw new Error(`${path}: cannot be read: ${codeOf(error) ?? messageOf(error)}`);
  }
}

/** From `KEY-data`, or else from the file that `KEY` names. */
function pemOf<Key extends string>(
  entry: NoInfer<Record<Key | `${Key}-data` | 'file', string>>,
  key: Key,
): string | undefined {
  const inline = entry[`${key}-data`];
  if (!inline) return entry[key] ? readText(besideFile(entry, entry[key])) : undefined;
  const pem = Buffer.from(inline, 'base64').toString();
  if (pem.includes('-----BEGIN ')) return pem;
  throw new Error(`${entry.file} has a ${key}-data that is not PEM in base64; "kubectl config view" needs --raw`);
}

function impersonationOf(user: KubeUser): Record<string, string[]> {
  if (!user.as) return {};
  const extras = Object.entries(user['as-user-extra']).map(([key, values]): [string, string[]] => [
    // The server undoes the escapes.
    `extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`,
    values,
  ]);
  const uid = user['as-uid'] ? [user['as-uid']] : [];
  const all = [...Object.entries({ user: [user.as], uid, group: user['as-groups'] }), ...extras];
  // Node sends each character of a header as one byte, and the server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(all.map(([name, values]) => [`impersonate-${name}`, values.map(asBytes)]));
}

async function fromKubeconfig(paths: KubeconfigPaths, signal?: AbortSignal): Promise<Credentials> {
  const { cluster, user } = readCurrentContext(paths);
  const ca = pemOf(cluster, 'certificate-authority');
  const token = user.tokenFile ? readText(besideFile(user, user.tokenFile)) : user.token;
  const own = { token, cert: pemOf(user, 'client-certificate'), key: pemOf(user, 'client-key'), forget: undefined };
  // As in client-go, the plugin is run only if the user has no other proof, and only for a server with TLS.
  const needsLogin = !(token || own.cert || user.username) && /^https:/i.test(cluster.server);
  const exec = needsLogin ? user.exec : undefined;
  const proof = exec ? await (await import('./exec-login.js')).execLogin(exec, { user, cluster, ca }, signal) : own;
  return {
    server: cluster.server,
    token: proof.token || undefined,
    basic: user.username ? Buffer.from(`${user.username}:${user.password}`).toString('base64') : undefined,
    impersonation: impersonationOf(user),
    tls: {
      ca,
      cert: proof.cert || undefined,
      key: proof.key || undefined,
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
      ...(cluster['tls-server-name'] ? { servername: cluster['tls-server-name'] } : {}),
    },
    forget: proof.forget,
  };
}

function inCluster(): Credentials {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!host) throw new Error('this is not a pod, and kubernetes.kubeconfig is not set');
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    token: readText(`${SERVICE_ACCOUNT}/token`),
    tls: { ca: readText(`${SERVICE_ACCOUNT}/ca.crt`), rejectUnauthorized: true },
  };
}

/** Reads every file afresh, since tokens and certificates are rotated. `signal` ends the wait for a login plugin. */
export async function readCredentials(
  kubeconfig: KubeconfigPaths | undefined,
  signal?: AbortSignal,
): Promise<Credentials> {
  try {
    const { token, ...rest } = kubeconfig ? await fromKubeconfig(kubeconfig, signal) : inCluster();
    return { ...rest, token: token?.trim() };
  } catch (error) {
    throw fault('CREDENTIALS', `no credentials for Kubernetes: ${messageOf(error)}`);
  }
}

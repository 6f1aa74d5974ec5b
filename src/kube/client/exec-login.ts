// A kubeconfig's `exec` login, by the protocol of client.authentication.k8s.io.
import { setTimeout as sleep } from 'node:timers/promises';
import * as v from 'valibot';
import { parseJson } from '../../http/client.js';
import { messageOf } from '../../model/errors.js';
import { monotonicMs } from '../../model/units.js';
import { besideFile, type KubeCluster, type KubeUser } from './kubeconfig.js';
import { type Plugin, runPlugin } from './plugin.js';

const VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';
// A stop waits for its calls. A slower plugin runs on, and serves a later call.
const WAIT_MS = 8000;
// Every watch asks for a login, and a cloud's plugin takes about a second of CPU.
const FAILURE_KEPT_MS = 5000;

const text = v.nullish(v.string(), '');
const ExecCredential = v.object({
  apiVersion: text,
  status: v.object({
    token: text,
    clientCertificateData: text,
    clientKeyData: text,
    expirationTimestamp: v.nullish(v.pipe(v.string(), v.transform(Date.parse), v.number())),
  }),
});

export interface Login {
  token: string;
  cert: string;
  key: string;
  /** For when the server has refused it. The next call runs the plugin again. */
  forget(): void;
}

type Exec = NonNullable<KubeUser['exec']>;
interface Attempt {
  /** What was run, so that an edit of the kubeconfig takes effect. */
  plugin: string;
  login: Promise<Login>;
  isOver(): boolean;
}

/** Shared by all of the process's clients, which have one kubeconfig. */
let latest: Attempt | undefined;

function clusterInfo(cluster: KubeCluster, ca: string | undefined): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    config: cluster.extensions.find(({ name }) => name === CLUSTER_EXTENSION)?.extension,
  };
}

function pluginOf(exec: Exec, user: KubeUser, cluster: object): Plugin {
  const { apiVersion, command, args, env, installHint } = exec;
  if (!command) throw new Error(`${user.file} has no exec.command`);
  if (!VERSIONS.includes(apiVersion))
    throw new Error(`${user.file} has an exec.apiVersion that is not supported; expected ${VERSIONS.join(' or ')}`);
  if (exec.interactiveMode === 'Always')
    throw new Error(`${user.file} has exec.interactiveMode Always, but the plugin gets no terminal`);
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? cluster : undefined };
  return {
    // A bare name is looked for in PATH.
    command: command.includes('/') ? besideFile(user, command) : command,
    args,
    env: {
      ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
    },
    installHint,
  };
}

/** No error quotes the output, which is a secret. */
function statusIn(output: string, apiVersion: string): v.InferOutput<typeof ExecCredential>['status'] {
  const result = v.safeParse(ExecCredential, parseJson(output), { abortEarly: true });
  if (!result.success) {
    const key = v.getDotPath(result.issues[0]);
    throw new Error(key ? `printed a missing or bad ${key}` : 'printed no ExecCredential in JSON');
  }
  const { status } = result.output;
  if (result.output.apiVersion !== apiVersion) throw new Error(`printed another apiVersion than ${apiVersion}`);
  if (Boolean(status.clientCertificateData) !== Boolean(status.clientKeyData))
    throw new Error('printed only one of a certificate and its key');
  if (!status.token && !status.clientKeyData) throw new Error('printed neither a token nor a certificate');
  return status;
}

function begin(plugin: Plugin, apiVersion: string): Attempt {
  const logIn = async (): Promise<Login> => {
    const status = statusIn(await runPlugin(plugin), apiVersion);
    const expiresAtMs = status.expirationTimestamp ?? Number.POSITIVE_INFINITY;
    attempt.isOver = () => Date.now() >= expiresAtMs;
    const forget = (): void => {
      attempt.isOver = () => true;
    };
    return { token: status.token, cert: status.clientCertificateData, key: status.clientKeyData, forget };
  };
  const login = logIn().catch((error: unknown) => {
    const untilMs = monotonicMs() + FAILURE_KEPT_MS;
    attempt.isOver = () => monotonicMs() >= untilMs;
    throw new Error(`the login plugin ${plugin.command} ${messageOf(error)}`);
  });
  const attempt: Attempt = { plugin: JSON.stringify(plugin), login, isOver: () => false };
  return attempt;
}

/** Runs the plugin only if its last login has expired or been refused, and never twice at once. */
export async function execLogin(
  exec: Exec,
  { user, cluster, ca }: { user: KubeUser; cluster: KubeCluster; ca: string | undefined },
  signal?: AbortSignal,
): Promise<Login> {
  const plugin = pluginOf(exec, user, clusterInfo(cluster, ca));
  if (latest?.plugin !== JSON.stringify(plugin) || latest.isOver()) latest = begin(plugin, exec.apiVersion);
  const giveUp = (): never => {
    throw new Error(`the login plugin ${plugin.command} has not answered yet`);
  };
  const waiting = new AbortController();
  const stop = (): void => waiting.abort();
  if (signal?.aborted) stop();
  signal?.addEventListener('abort', stop);
  try {
    return await Promise.race([latest.login, sleep(WAIT_MS, null, { signal: waiting.signal }).then(giveUp, giveUp)]);
  } finally {
    signal?.removeEventListener('abort', stop);
    stop();
  }
}

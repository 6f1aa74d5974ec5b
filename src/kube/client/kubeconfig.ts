// A kubeconfig's current context, as client-go's clientcmd finds it.
import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import * as v from 'valibot';
import { dictionary } from '../../config/fields.js';
import { kubernetesFlag, readKubernetesFile } from '../../config/kubernetes-file.js';

const MOST_URL_LENGTH = 2048;

/** One file, or those of `KUBECONFIG`. */
export type KubeconfigPaths = string | readonly string[];

const text = v.nullish(v.string(), '');
const list = <Item extends v.GenericSchema>(item: Item) => v.nullish(v.array(item), []);
const named = <Entries extends v.ObjectEntries>(entries: Entries) => list(v.object({ name: v.string(), ...entries }));

const Cluster = v.object({
  server: v.pipe(text, v.trim()),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': kubernetesFlag,
  'proxy-url': text,
  extensions: named({ extension: v.optional(v.unknown()) }),
});
const Exec = v.object({
  apiVersion: text,
  command: text,
  args: list(v.string()),
  env: named({ value: text }),
  installHint: text,
  provideClusterInfo: kubernetesFlag,
  interactiveMode: text,
});
const User = v.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': list(v.string()),
  'as-user-extra': v.nullish(dictionary(v.array(v.string()), 'lists'), {}),
  exec: v.nullish(Exec),
  'auth-provider': v.optional(v.unknown()),
});
const Kubeconfig = v.object({
  'current-context': text,
  contexts: named({ context: v.nullish(v.object({ cluster: text, user: text }), {}) }),
  clusters: named({ cluster: v.nullish(Cluster, {}) }),
  users: named({ user: v.nullish(User, {}) }),
});

/** `file` is the one that it came from. */
export type KubeCluster = v.InferOutput<typeof Cluster> & { file: string };
export type KubeUser = v.InferOutput<typeof User> & { file: string };

/** A relative path counts from the file that holds it. */
export const besideFile = ({ file }: { file: string }, path: string): string => resolve(dirname(file), path);

function readFile(file: string, mayBeEmpty: boolean): v.InferOutput<typeof Kubeconfig> & { file: string } {
  const describe = (key: string | null): string => `${file} has a missing or bad ${key ?? 'content'}`;
  return { ...readKubernetesFile(file, Kubeconfig, { describe, holdsSecrets: true, mayBeEmpty }), file };
}

/** Of several files, the first that has the name wins. */
function find<Entry extends { name: string; file: string }>(entries: Entry[], name: string, key: string) {
  const [first, second] = entries.filter((entry) => entry.name === name);
  if (first && first.file === second?.file) throw new Error(`${first.file} has two ${key} with the same name`);
  return first;
}

function checkCluster({ file, server, 'proxy-url': proxy }: KubeCluster): void {
  if (server.length > MOST_URL_LENGTH || !/^https?:\/\//i.test(server) || !URL.canParse(server))
    throw new Error(`${file} has a missing or bad server; expected a URL such as https://api.example.com:6443`);
  if (proxy) throw new Error(`${file} has proxy-url, which is not supported; give a server that the node can reach`);
}

function checkUser(user: KubeUser): void {
  const refuse = (what: string): never => {
    throw new Error(`${user.file} has ${what}`);
  };
  if (user['auth-provider']) refuse('auth-provider, which is not supported; use exec, a token or a certificate');
  if (user.password && !user.username) refuse('password without username');
  if ((user.token || user.tokenFile) && user.username) refuse('both token and username; keep one');
  if (
    (user['client-certificate'] || user['client-certificate-data']) &&
    !user['client-key'] &&
    !user['client-key-data']
  )
    refuse('client-certificate without client-key');
  if (!user.as && (user['as-uid'] || user['as-groups'].length + Object.keys(user['as-user-extra']).length > 0))
    refuse('as-uid, as-groups or as-user-extra without as');
}

/** Only the entries that it uses need make sense. */
export function readCurrentContext(paths: KubeconfigPaths): { cluster: KubeCluster; user: KubeUser } {
  const given = [paths].flat();
  // kubectl passes over those of a list that are absent or empty.
  const files = (given.some(existsSync) ? given.filter(existsSync) : given).map((file) =>
    readFile(file, given.length > 1),
  );
  const where = given.join(':');
  const contexts = files.flatMap(({ file, contexts }) => contexts.map((one) => ({ ...one, file })));
  const clusters = files.flatMap(({ file, clusters }) =>
    clusters.map(({ name, cluster }) => ({ ...cluster, name, file })),
  );
  const users = files.flatMap(({ file, users }) => users.map(({ name, user }) => ({ ...user, name, file })));

  const current = files.map((one) => one['current-context']).find(Boolean);
  const chosen = current ? find(contexts, current, 'contexts') : contexts.length === 1 ? contexts[0] : undefined;
  if (current && !chosen) throw new Error(`${where} has no context with the name in current-context`);
  const cluster = chosen && find(clusters, chosen.context.cluster, 'clusters');
  if (!cluster) throw new Error(`${where} has no current context that leads to a cluster`);
  const user = chosen.context.user ? find(users, chosen.context.user, 'users') : { ...v.parse(User, {}), file: where };
  if (!user) throw new Error(`${where} lacks the user of its current context`);
  checkCluster(cluster);
  checkUser(user);
  return { cluster, user };
}

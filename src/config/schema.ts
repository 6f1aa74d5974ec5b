import { isIP } from 'node:net';
import * as v from 'valibot';
import { MODES } from '../model/mode.js';
import { MIB, parseAmount, parseBytes } from '../model/units.js';
import { cgroupPath, duration, flag, name, oneOf, percent, section, text } from './fields.js';
import { NETWORK } from './network.js';
import { RULES } from './rules.js';

// Every message completes the sentence "expected …".

const INT32_MAX = 2 ** 31 - 1;
export const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';

/** Undefined unless the text is `HOST:PORT`. No host means every interface. */
export function parseListen(address: string): { host: string | undefined; port: number } | undefined {
  const [, ipv6, name, port] = /^(?:\[(.+)\]|([\w.-]*)):(\d{1,5})$/.exec(address) ?? [];
  if (port === undefined || Number(port) > 65535 || (ipv6 && isIP(ipv6) !== 6)) return undefined;
  return { host: ipv6 ?? (name || undefined), port: Number(port) };
}

function isBaseUrl(value: string): boolean {
  if (!/^https?:\/\//.test(value) || !URL.canParse(value)) return false;
  const { username, password, search, hash } = new URL(value);
  return !(username || password || search || hash);
}

export const isNamespacedName = (value: string): boolean => /^[a-z\d][a-z\d-]*\/[a-z\d][a-z\d.-]*$/.test(value);

const absolutePath = text('an absolute path', (value) => value.startsWith('/') && !value.includes('\0'));
// A bad value is quoted in the error, and this one may be the secret itself.
const pathToSecret = v.pipe(
  v.string('an absolute path'),
  v.transform((value) => (value.trim().startsWith('/') ? value : '…')),
  absolutePath,
);
const url = text('a URL such as http://host:8088, without a password or a query', isBaseUrl);
const address = text('HOST:PORT, such as rm1:8033', (value) => parseListen(value)?.host !== undefined);
const principal = text('a principal, such as yarn/_HOST@EXAMPLE.COM', (value) =>
  /^[^\s\0@]+(@[^\s\0@]+)?$/.test(value),
);
const size = (expected: string, isValid: (value: string | number) => boolean) =>
  v.pipe(v.union([v.string(), v.number()], expected), v.check(isValid, expected));
const amount = (leastMebibytes: number, leastPercent: number, word?: string) =>
  size(
    `${word ? `${word}, ` : ''}a size of ${leastMebibytes}Mi or more, such as 2Gi, or a percentage from ${leastPercent}% to 50%`,
    (value) => {
      if (value === word) return true;
      const parsed = parseAmount(value);
      if (parsed && 'bytes' in parsed) return parsed.bytes >= leastMebibytes * MIB;
      return parsed !== undefined && parsed.fraction >= leastPercent / 100 && parsed.fraction <= 0.5;
    },
  );

const diskName = v.pipe(
  text('a disk, such as nvme0n1', (value) => /^(\/dev\/)?\w[\w!.-]*$/.test(value)),
  v.transform((value) => value.replace('/dev/', '')),
);
const kubeName = text('a Kubernetes name, such as worker-1', (value) => /^[a-z\d][\w.-]*$/i.test(value));

function count(what: string, least = 1, most = INT32_MAX) {
  const expected = `a whole number of ${what}, ${most < INT32_MAX ? `from ${least} to ${most}` : `${least} or more`}`;
  return v.pipe(
    v.number(expected),
    v.check((n) => Number.isInteger(n) && n >= least && n <= most, expected),
  );
}

const MEMORY = 'a size of 1Mi or more, such as 128Gi (a bare number is bytes)';
const resources = section({
  vcores: v.optional(count('vcores')),
  memory: v.optional(size(MEMORY, (value) => parseBytes(value) >= MIB && parseBytes(value) / MIB <= INT32_MAX)),
});

export const schema = section({
  mode: v.optional(oneOf(MODES), 'enforce'),
  listen: v.optional(
    text('HOST:PORT, such as 127.0.0.1:10190', (value) => parseListen(value) !== undefined),
    '127.0.0.1:10190',
  ),
  stateDir: v.optional(absolutePath, '/var/lib/cotenant'),
  log: v.optional(section({ level: v.optional(oneOf(['debug', 'info', 'warn', 'error']), 'info') }), {}),
  metrics: v.optional(section({ harmedPods: v.optional(count('pods', 0, 100), 0) }), {}),
  traces: v.optional(
    section({
      enabled: v.optional(flag),
      maxSize: v.optional(
        size('a size of 1Mi or more, such as 64Mi', (value) => parseBytes(value) >= MIB),
        '64Mi',
      ),
    }),
    {},
  ),
  cgroups: v.optional(
    section({
      pods: v.optional(cgroupPath),
      yarn: v.optional(v.pipe(cgroupPath, v.notValue('/', 'a cgroup other than the root'))),
    }),
    {},
  ),
  cpu: v.optional(
    section({
      prevent: v.optional(flag, true),
      floor: v.optional(percent(1, 100), '3%'),
      tolerance: v.optional(percent(1, 90), '5%'),
      sensor: v.optional(oneOf(['auto', 'psi', 'schedstat']), 'auto'),
    }),
    {},
  ),
  cpuset: v.optional(
    section({
      avoidPinned: v.optional(flag, false),
      kubeletState: v.optional(absolutePath, '/var/lib/kubelet/cpu_manager_state'),
      throttle: v.optional(flag, false),
      clearCores: v.optional(flag, true),
      bufferCores: v.optional(count('cores', 0, 1024), 1),
      numa: v.optional(flag, false),
    }),
    {},
  ),
  memory: v.optional(
    section({
      prevent: v.optional(flag, true),
      headroom: v.optional(amount(64, 1, 'auto'), 'auto'),
      kubeletConfig: v.optional(absolutePath, KUBELET_CONFIG),
      kubeletThreshold: v.optional(amount(0, 0)),
      koordletThreshold: v.optional(percent(30, 100)),
    }),
    {},
  ),
  eviction: v.optional(
    section({
      localKills: v.optional(flag, true),
      patience: v.optional(duration, '3s'),
      grace: v.optional(duration, '3m'),
      rate: v.optional(percent(1, 100), '10%'),
      starved: v.optional(flag, true),
    }),
    {},
  ),
  disk: v.optional(
    section({
      protect: v.optional(flag, true),
      prevent: v.optional(flag, true),
      ioCost: v.optional(v.array(diskName, 'a list of disks, such as [nvme0n1]'), []),
      shuffle: v.optional(flag, true),
      dataNode: v.optional(flag, false),
      reserve: v.optional(amount(64, 1), '2%'),
      floor: v.optional(
        size('a size of 1Mi or more for each second, such as 4Mi', (value) => parseBytes(value) >= MIB),
        '4Mi',
      ),
    }),
    {},
  ),
  yarn: v.optional(
    section({
      confDir: v.optional(absolutePath),
      resourceManagers: v.optional(v.array(url, 'a list of URLs, such as [http://rm1:8088]'), []),
      nodeManager: v.optional(url, 'http://127.0.0.1:8042'),
      adminAddresses: v.optional(v.array(address, 'a list of addresses, such as [rm1:8033]')),
      user: v.optional(name, 'yarn'),
      kerberos: v.optional(
        section({
          keytab: v.optional(pathToSecret),
          principal: v.optional(principal),
          resourceManagerPrincipal: v.optional(principal),
        }),
      ),
      tls: v.optional(
        section({
          ca: v.optional(absolutePath),
          cert: v.optional(pathToSecret),
          key: v.optional(pathToSecret),
          truststore: v.optional(absolutePath),
          truststorePasswordFile: v.optional(pathToSecret),
        }),
      ),
      capacity: v.optional(resources),
      minimumOffer: v.optional(resources),
      callsPerSecond: v.optional(count('calls'), 100),
      nodes: v.optional(count('nodes')),
      strictResourceUsage: v.optional(flag),
      adopt: v.optional(flag, true),
      adoptFromPod: v.optional(flag, false),
    }),
    {},
  ),
  ...RULES,
  kubernetes: v.optional(
    section({
      enabled: v.optional(flag),
      kubeconfig: v.optional(absolutePath),
      nodeName: v.optional(kubeName),
      nodeManagerNamespace: v.optional(kubeName),
      daemonSet: v.optional(text('NAMESPACE/NAME, such as cotenant/cotenant', isNamespacedName)),
      pressureLabelAfter: v.optional(duration),
    }),
  ),
  network: NETWORK,
});

export type Config = v.InferOutput<typeof schema>;

/** Every key in dotted form, sections included. */
export function knownKeys(node: object = schema, prefix = ''): string[] {
  const inner = 'wrapped' in node ? (node.wrapped as object) : node;
  const entries = 'entries' in inner ? Object.entries(inner.entries as Record<string, object>) : [];
  return entries.flatMap(([key, child]) => [prefix + key, ...knownKeys(child, `${prefix}${key}.`)]);
}

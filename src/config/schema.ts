import * as v from 'valibot';
import { MODES } from '../model/mode.js';
import { duration, field, flag, list, name, oneOf, percent, section, text } from './fields.js';
import { NETWORK } from './network.js';
import { RULES } from './rules.js';
import { ADMIN_ADDRESS, hasDoubtfulScheme, LISTEN, webAddress } from './values/addresses.js';
import { CGROUP } from './values/cgroup-path.js';
import { BETWEEN_ITEMS, type Kind } from './values/kind.js';
import { INT32_MAX, wholeNumber } from './values/numbers.js';
import { amount, BYTE_RATE, FILE_SIZE, MEMORY } from './values/sizes.js';

// Every message completes the sentence "expected …".

export const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';

export const isNamespacedName = (value: string): boolean => /^[a-z\d][a-z\d-]*\/[a-z\d][a-z\d.-]*$/.test(value);

const absolutePath = field({
  expected: 'an absolute path',
  json: { type: 'string', pattern: String.raw`^\s*/` },
  read: (value) => (value.startsWith('/') && !value.includes('\0') ? value : undefined),
});
// A bad value is quoted in the error, and this one may be the secret itself.
const pathToSecret = v.pipe(
  v.string('an absolute path'),
  v.transform((value): unknown => (value.trim().startsWith('/') ? value : '…')),
  absolutePath,
);
const resourceManagers = v.pipe(
  v.unknown(),
  v.check((written) => !hasDoubtfulScheme(written), 'a scheme on each address, since one has https'),
  list(webAddress(8088), BETWEEN_ITEMS),
);
const principal = text('a principal, such as yarn/_HOST@EXAMPLE.COM', (value) =>
  /^[^\s\0@]+(@[^\s\0@]+)?$/.test(value),
);

const DISK: Kind<string> = {
  expected: 'a disk, such as nvme0n1',
  json: { type: 'string' },
  read: (value) => /^(?:\/dev\/)?(\w[\w!.-]*)$/.exec(value)?.[1],
};
const kubeName = text('a Kubernetes name, such as worker-1', (value) => /^[a-z\d][\w.-]*$/i.test(value));

function count(what: string, least = 1, most = INT32_MAX) {
  const expected = `a whole number of ${what}, ${most < INT32_MAX ? `from ${least} to ${most}` : `${least} or more`}`;
  return field(wholeNumber(expected, least, most));
}

const resources = section({ vcores: v.optional(count('vcores')), memory: v.optional(field(MEMORY)) });

export const schema = section({
  mode: v.optional(oneOf(MODES), 'enforce'),
  listen: v.optional(field(LISTEN), '127.0.0.1:10190'),
  stateDir: v.optional(absolutePath, '/var/lib/cotenant'),
  log: v.optional(
    section({ level: v.optional(oneOf(['debug', 'info', 'warn', 'error'], { warning: 'warn' }), 'info') }),
    {},
  ),
  metrics: v.optional(
    section({
      harmedPods: v.optional(count('pods', 0, 100), 0),
      queues: v.optional(count('queues', 0, 1000), 20),
      namespaces: v.optional(count('namespaces', 0, 1000), 20),
    }),
    {},
  ),
  traces: v.optional(
    section({
      enabled: v.optional(flag),
      maxSize: v.optional(field(FILE_SIZE), '64Mi'),
    }),
    {},
  ),
  ledger: v.optional(
    section({ maxSize: v.optional(field(FILE_SIZE), '256Mi'), containerLogs: v.optional(flag, true) }),
    {},
  ),
  cgroups: v.optional(
    section({
      pods: v.optional(field(CGROUP)),
      yarn: v.optional(v.pipe(field(CGROUP), v.notValue('/', 'a cgroup other than the root'))),
    }),
    {},
  ),
  cpu: v.optional(
    section({
      prevent: v.optional(flag, true),
      floor: v.optional(percent(1, 100), '3%'),
      tolerance: v.optional(percent(1, 90), '5%'),
      sensor: v.optional(oneOf(['auto', 'psi', 'schedstat'], { ebpf: 'auto', bpf: 'auto' }), 'auto'),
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
      headroom: v.optional(field(amount(64, 1, 'auto')), 'auto'),
      overcommit: v.optional(percent(100, 200), '100%'),
      kubeletConfig: v.optional(absolutePath, KUBELET_CONFIG),
      kubeletThreshold: v.optional(field(amount(1, 0))),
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
      ioCost: v.optional(list(DISK, BETWEEN_ITEMS), []),
      shuffle: v.optional(flag, true),
      dataNode: v.optional(flag, false),
      reserve: v.optional(field(amount(64, 1)), '2%'),
      floor: v.optional(field(BYTE_RATE), '4Mi'),
    }),
    {},
  ),
  yarn: v.optional(
    section({
      confDir: v.optional(absolutePath),
      resourceManagers: v.optional(resourceManagers, []),
      nodeManager: v.optional(field(webAddress(8042)), 'http://127.0.0.1:8042'),
      adminAddresses: v.optional(list(ADMIN_ADDRESS, BETWEEN_ITEMS)),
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

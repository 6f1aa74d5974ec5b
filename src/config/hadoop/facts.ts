import type { Resources } from '../../model/plan.js';
import { type Address, adminAddress, resourceManagerSuffixes, resourceManagerUrl } from './addresses.js';
import { type Found, mistake, type Properties } from './properties.js';

const AUTHENTICATIONS = ['simple', 'kerberos'] as const;
const PROTECTIONS = ['authentication', 'integrity', 'privacy'] as const;

/** What Hadoop's files say beyond the daemon's own keys. Undefined is unknown. */
export interface HadoopFacts {
  /** One for each of `yarn.resourceManagers`, in its order; undefined for an RM that the files do not have. */
  adminAddresses: (Address | undefined)[];
  authentication: (typeof AUTHENTICATIONS)[number] | undefined;
  /** `simple`, `kerberos`, or the name of a class. */
  httpAuthentication: string | undefined;
  /** Those that are allowed, in order of preference. */
  rpcProtection: (typeof PROTECTIONS)[number][] | undefined;
  /** Principals keep their `_HOST`. */
  resourceManagerPrincipal: string | undefined;
  nodeManagerPrincipal: string | undefined;
  nodeManagerKeytab: string | undefined;
  /** Only what the files set: these are the RM's settings, and a worker's folder may lack them. */
  minimumAllocation: Partial<Resources>;
  maximumAllocation: Partial<Resources>;
  strictResourceUsage: boolean | undefined;
  elasticMemoryControl: boolean | undefined;
}

/** Gives undefined where `read` finds a fault. */
export type Attempt = <T>(read: () => T) => T | undefined;

function choice<Option extends string>(found: Found<unknown>, word: string, options: readonly Option[]): Option {
  const option = options.find((one) => one === word.toLowerCase());
  if (!option) throw mistake(found, `one of ${options.join(', ')}`);
  return option;
}

function allocation(properties: Properties, bound: 'minimum' | 'maximum', attempt: Attempt): Partial<Resources> {
  const read = (type: string, unit: string): number | undefined => {
    const typed = properties.integer(`yarn.resource-types.${type}.${bound}-allocation`);
    const found =
      typed && typed.value !== -1 ? typed : properties.integer(`yarn.scheduler.${bound}-allocation-${unit}`);
    return found?.origins.length ? found.value : undefined;
  };
  const [vcores, memoryMb] = [attempt(() => read('vcores', 'vcores')), attempt(() => read('memory-mb', 'mb'))];
  return { ...(vcores === undefined ? {} : { vcores }), ...(memoryMb === undefined ? {} : { memoryMb }) };
}

/** The operator may list the RMs in another order, or under another scheme or port. */
function adminAddresses(properties: Properties, urls: string[], attempt: Attempt): (Address | undefined)[] {
  const known = (attempt(() => resourceManagerSuffixes(properties)) ?? []).flatMap((suffix) => {
    const web = attempt(() => resourceManagerUrl(properties, suffix));
    return web ? [{ suffix, web: new URL(web.value) }] : [];
  });
  return urls.map((url) => {
    const { host, hostname } = new URL(url);
    const onHost = known.filter(({ web }) => web.hostname === hostname);
    const match = onHost.length === 1 ? onHost[0] : onHost.find(({ web }) => web.host === host);
    return match && attempt(() => adminAddress(properties, match.suffix));
  });
}

export function readFacts(properties: Properties, resourceManagers: string[], attempt: Attempt): HadoopFacts {
  const text = (key: string): string | undefined => attempt(() => properties.text(key)?.value);
  const isOn = (key: string): boolean | undefined => attempt(() => properties.isOn(key));
  return {
    adminAddresses: adminAddresses(properties, resourceManagers, attempt),
    authentication: attempt(() => {
      const found = properties.text('hadoop.security.authentication');
      return found && choice(found, found.value, AUTHENTICATIONS);
    }),
    httpAuthentication: text('hadoop.http.authentication.type'),
    rpcProtection: attempt(() => {
      const found = properties.list('hadoop.rpc.protection');
      return found?.value.map((word) => choice(found, word, PROTECTIONS));
    }),
    resourceManagerPrincipal: text('yarn.resourcemanager.principal'),
    nodeManagerPrincipal: text('yarn.nodemanager.principal'),
    nodeManagerKeytab: text('yarn.nodemanager.keytab'),
    minimumAllocation: allocation(properties, 'minimum', attempt),
    maximumAllocation: allocation(properties, 'maximum', attempt),
    strictResourceUsage: isOn('yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage'),
    elasticMemoryControl: isOn('yarn.nodemanager.elastic-memory-control.enabled'),
  };
}

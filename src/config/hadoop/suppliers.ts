import { isAbsolute, join } from 'node:path';
import type { Config } from '../schema.js';
import { adminAddresses, nodeManagerUrl, resourceManagerSuffixes, resourceManagerUrl, schemeOf } from './addresses.js';
import type { ConfDir } from './conf-dir.js';
import { nodeManagerKeytab, principalOf } from './kerberos.js';
import { nodeSize } from './node-size.js';
import { type Found, mistake, type Properties } from './properties.js';

const CGROUPS = 'yarn.nodemanager.linux-container-executor.cgroups';

/** What is known beside the files: mainly, what the operator has set. */
export interface Own {
  config: Config;
  has(key: string): boolean;
  /** The NodeManager's working directory, if it was found running. */
  workDir?: string | undefined;
}

type Supplied<T> = Omit<Found<T>, 'key'>;
/** Gives a value in the form that an operator would write. */
export type Supplier = (directory: ConfDir, own: Own) => Supplied<unknown> | undefined;

const asSize = (found: Found<number> | undefined): Supplied<string> | undefined =>
  found && { ...found, value: found.value % 1024 === 0 ? `${found.value / 1024}Gi` : `${found.value}Mi` };

const asList = (items: Found<string>[]): Supplied<string[]> => ({
  value: items.map(({ value }) => value),
  origins: items.flatMap(({ origins }) => origins),
});

/** Cloudera Manager names files from the NodeManager's working directory. */
function asPath(found: Found<string> | undefined, workDir: string | undefined): Supplied<string> | undefined {
  if (!found || isAbsolute(found.value)) return found;
  if (workDir === undefined) throw mistake(found, 'an absolute path');
  return { ...found, value: join(workDir, found.value) };
}

/** An operator who says whom to trust means those alone. */
function truststoreOf(directory: ConfDir, { has }: Own): ReturnType<ConfDir['findTruststore']> {
  const isWanted =
    schemeOf(directory.properties).scheme === 'https' && !has('yarn.tls.ca') && !has('yarn.tls.truststore');
  return isWanted ? directory.findTruststore() : undefined;
}

const resourceManagers = (properties: Properties): Supplied<string[]> =>
  asList(resourceManagerSuffixes(properties).map((suffix) => resourceManagerUrl(properties, suffix)));

/** To go on without one of these would mean acting on the wrong thing. */
export const ESSENTIAL: Record<string, Supplier> = {
  'yarn.resourceManagers': ({ properties }) => resourceManagers(properties),
  'yarn.nodeManager': ({ properties }) => nodeManagerUrl(properties),
  'yarn.capacity.vcores': ({ sizing }) => nodeSize(sizing, 'vcores'),
  'yarn.capacity.memory': ({ sizing }) => asSize(nodeSize(sizing, 'memoryMb')),
  'cgroups.yarn': ({ properties }) => {
    const found = properties.text(`${CGROUPS}.hierarchy`);
    // Hadoop's default says less than discovery does, which also looks under the pods.
    return found?.origins.length ? { ...found, value: found.value.replace(/^\/*/, '/') } : undefined;
  },
};

/** Most clusters do without these, so a fault in one does not keep the daemon from starting. */
export const OPTIONAL: Record<string, Supplier> = {
  'yarn.adminAddresses': ({ properties }, { config, has }) => {
    const urls = has('yarn.resourceManagers') ? config.yarn.resourceManagers : resourceManagers(properties).value;
    const found = urls.length > 0 ? adminAddresses(properties, urls) : undefined;
    return found && asList(found);
  },
  'yarn.kerberos.keytab': ({ properties }, { workDir }) => asPath(nodeManagerKeytab(properties), workDir),
  // Another keytab is for another principal.
  'yarn.kerberos.principal': ({ properties }, { has }) =>
    has('yarn.kerberos.keytab') ? undefined : principalOf(properties, 'nodemanager'),
  'yarn.kerberos.resourceManagerPrincipal': ({ properties }) => principalOf(properties, 'resourcemanager'),
  'yarn.tls.truststore': (directory, own) => asPath(truststoreOf(directory, own), own.workDir),
  'yarn.tls.truststorePasswordFile': (directory, own) => {
    const found = truststoreOf(directory, own);
    return found && { ...found, value: found.file };
  },
  'yarn.strictResourceUsage': ({ properties }) => {
    const found = properties.text(`${CGROUPS}.strict-resource-usage`);
    return found?.origins.length ? { ...found, value: properties.isOn(found.key) } : undefined;
  },
};

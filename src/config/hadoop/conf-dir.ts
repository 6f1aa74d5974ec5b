import { type Environment, Properties } from './properties.js';
import { type Definition, SiteFiles } from './site-files.js';
import { findTruststore } from './ssl.js';

// Hadoop's defaults are inside its jars. These are the ones for the keys that are read here, and their neighbours
// that a value is likely to refer to.

const CORE_DEFAULTS = {
  'hadoop.security.authentication': 'simple',
  'hadoop.http.authentication.type': 'simple',
};

const onHostOf = (server: string, port: number): string => `\${yarn.${server}.hostname}:${port}`;

const YARN_DEFAULTS = {
  'yarn.http.policy': 'HTTP_ONLY',
  'yarn.resourcemanager.ha.enabled': 'false',
  'yarn.resourcemanager.hostname': '0.0.0.0',
  'yarn.resourcemanager.address': onHostOf('resourcemanager', 8032),
  'yarn.resourcemanager.admin.address': onHostOf('resourcemanager', 8033),
  'yarn.resourcemanager.resource-tracker.address': onHostOf('resourcemanager', 8031),
  'yarn.resourcemanager.webapp.address': onHostOf('resourcemanager', 8088),
  'yarn.resourcemanager.webapp.https.address': onHostOf('resourcemanager', 8090),
  'yarn.nodemanager.hostname': '0.0.0.0',
  'yarn.nodemanager.webapp.address': onHostOf('nodemanager', 8042),
  'yarn.nodemanager.webapp.https.address': '0.0.0.0:8044',
  'yarn.nodemanager.keytab': '/etc/krb5.keytab',
  'yarn.nodemanager.resource.memory-mb': '-1',
  'yarn.nodemanager.resource.cpu-vcores': '-1',
  'yarn.nodemanager.resource.detect-hardware-capabilities': 'false',
  'yarn.nodemanager.linux-container-executor.cgroups.hierarchy': '/hadoop-yarn',
  'yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage': 'false',
  'yarn.scheduler.minimum-allocation-mb': '1024',
  'yarn.scheduler.minimum-allocation-vcores': '1',
  'yarn.scheduler.maximum-allocation-mb': '8192',
  'yarn.scheduler.maximum-allocation-vcores': '4',
};

export const DEFAULTED_KEYS = Object.keys({ ...CORE_DEFAULTS, ...YARN_DEFAULTS });

export interface ConfDir {
  properties: Properties;
  /** With node-resources.xml on top, which the NodeManager reads for its size alone. */
  sizing: Properties;
  findTruststore(): ReturnType<typeof findTruststore>;
}

const definitionsOf = (defaults: Record<string, string>): Definition[] =>
  Object.entries(defaults).map(([name, value]) => ({ name, value, isFinal: false }));

/** In the NodeManager's order, in which YARN's defaults override core-site.xml. */
export function readConfDir(dir: string, env: Environment, warn: (warning: string) => void): ConfDir {
  const files = new SiteFiles(dir, warn);
  const common = [
    ...definitionsOf(CORE_DEFAULTS),
    ...files.read('core-site.xml'),
    ...definitionsOf(YARN_DEFAULTS),
    ...files.read('yarn-site.xml'),
    ...files.read('resource-types.xml'),
  ];
  const properties = new Properties(common, env);
  return {
    properties,
    findTruststore: () => findTruststore(dir, properties, env),
    sizing: new Properties([...common, ...files.read('node-resources.xml')], env),
  };
}

/** How the daemon reaches Hadoop. It holds names and paths, never a secret, so it may be printed and journalled. */
export interface ClusterAccess extends Credentials {
  nodeManager: string;
  resourceManagers: string[];
  /** `HOST:PORT` of each RM's admin RPC. */
  adminAddresses?: string[];
}

export interface Credentials {
  /** For simple authentication. */
  user: string;
  kerberos?: KerberosSettings;
  tls?: TlsFiles;
}

/** `_HOST` in a principal stands for its host's full name. */
export interface KerberosSettings {
  keytab?: string;
  principal?: string;
  resourceManagerPrincipal?: string;
}

export interface TlsFiles {
  ca?: string;
  cert?: string;
  key?: string;
  /** JKS or PKCS12. */
  truststore?: string;
  /** It holds the password alone or, if its name ends in .xml, as Hadoop's ssl-client.xml does. */
  truststorePasswordFile?: string;
}

export const SERVICES = ['NodeManager', 'DataNode'] as const;
export type ServiceName = (typeof SERVICES)[number];

/** One of Hadoop's own processes, which do I/O for the containers: the shuffle's, and HDFS's. */
export interface Service {
  name: ServiceName;
  pid: number;
  startTime: number;
}

export interface Resources {
  vcores: number;
  memoryMb: number;
}

export interface Floor {
  /** The least that the node is ever offered. */
  size: Resources;
  /** What a job may ask of this node. The RM rejects a request that is larger than every node. */
  largestRequest: Resources;
  /** `yarn.minimumOffer` is under that request, and so this node does not help to keep it. */
  isAtRisk: boolean;
}

export const exceeds = (wanted: Resources, size: Resources): boolean =>
  wanted.memoryMb > size.memoryMb || wanted.vcores > size.vcores;

/** What Hadoop's directory states. The RM's own word comes first, where it can be had and is no echo. */
export type ConfiguredSizes = Record<'size' | 'minimum' | 'maximum', Partial<Resources>>;

export const NO_CONFIGURED_SIZES: ConfiguredSizes = { size: {}, minimum: {}, maximum: {} };

export const formatSize = ({ vcores, memoryMb }: Resources): string => `${vcores} vcores, ${memoryMb} MB`;

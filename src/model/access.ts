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
}

import { codeOf } from '../../model/errors.js';

/** What the operator would change if the address is wrong. */
export type AddressKey = 'yarn.nodeManager' | 'yarn.resourceManagers' | 'yarn.adminAddresses';

const SERVERS: Record<AddressKey, string> = {
  'yarn.nodeManager': 'the NodeManager',
  'yarn.resourceManagers': 'the ResourceManager',
  'yarn.adminAddresses': 'the ResourceManager',
};

export const UNKNOWN_AUTHORITY = /^UNABLE_TO_|SELF_SIGNED/;

/** By error code; the first that matches is taken. */
const fixes = (key: AddressKey): [RegExp, string][] => [
  [/^KERBEROS_NEEDED$/, 'set yarn.kerberos.keytab and yarn.kerberos.principal'],
  [/^KERBEROS_ABSENT$/, 'install libgssapi-krb5-2 (krb5-libs on Red Hat), and cotenant with its optional dependencies'],
  [/^KERBEROS_(TIMEOUT|NO_KDC)$/, 'check the realm and its KDCs in krb5.conf, and that port 88 is open'],
  [/^KERBEROS_LOGIN$/, 'compare yarn.kerberos.principal with "klist -k" of yarn.kerberos.keytab; try "kinit -kt"'],
  [
    /^KERBEROS_(TICKET|REFUSED)$/,
    key === 'yarn.adminAddresses'
      ? 'set yarn.kerberos.resourceManagerPrincipal to Hadoop’s yarn.resourcemanager.principal, and check the clocks'
      : `use in ${key} the host name that is in the server’s HTTP principal, and check the clocks`,
  ],
  [/^TLS_FILES$/, 'yarn.tls.ca, cert and key must be PEM files; the key must be the certificate’s, with no passphrase'],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, `use in ${key} a host name that the server’s certificate has`],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/, 'renew the server’s certificate, or check this host’s clock'],
  [/^TRUSTSTORE$/, 'yarn.tls.truststore must be JKS or PKCS12, with its password in yarn.tls.truststorePasswordFile'],
  [UNKNOWN_AUTHORITY, 'set yarn.tls.ca to the certificate of the cluster’s root authority, or yarn.tls.truststore'],
  [/^ERR_SSL_.*ALERT/, 'set yarn.tls.cert and yarn.tls.key to a client certificate that the server trusts'],
  [/^(EPROTO|HPE_.*)$/, `check http:// against https:// in ${key}, and that the port is the web one`],
  [/^(ENOTFOUND|EAI_.*)$/, `check the host name in ${key}, and DNS`],
  [/^ECONNREFUSED$/, `start ${SERVERS[key]}, or check ${key}`],
  [/^ECONNRESET$/, `check the scheme and port in ${key}, and whether the server wants yarn.tls.cert`],
  [/^(ETIMEDOUT|E(HOST|NET)UNREACH)$/, `check that ${SERVERS[key]} is not stuck, and that no firewall is in the way`],
  [/^STANDBY$/, 'list every RM in yarn.resourceManagers; if none is active, see "yarn rmadmin -getAllServiceState"'],
  [/^REDIRECT$/, `if that server is to be trusted, put its address in ${key}`],
  [/^HTTP_40[13]$/, 'the server does not admit this user: check yarn.user or yarn.kerberos.principal'],
  [
    /^RPC_AccessControlException$/,
    'add the daemon’s user (yarn.user, or the principal’s short name) to yarn.admin.acl',
  ],
  [
    /^RPC_AuthorizationException$/,
    'add the daemon’s user to security.resourcemanager-administration.protocol.acl in hadoop-policy.xml',
  ],
  [
    /^(RPC_UNREACHABLE|RPC_RpcNoSuchProtocolException)$/,
    'set yarn.adminAddresses to each RM’s yarn.resourcemanager.admin.address, and open that port to this node',
  ],
];

/** How to mend a failure to reach the server that `key` names. */
export function adviceFor(error: unknown, key: AddressKey): string {
  const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
  const advice = errors.map((one) => fixes(key).find(([code]) => code.test(codeOf(one) ?? ''))?.[1] ?? `check ${key}`);
  return [...new Set(advice)].join('; ');
}

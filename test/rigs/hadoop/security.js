// What a secured cluster needs: host names, a KDC with a principal for each server, and certificates.
import { execFile, execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Authority } from '../servers/certificates.js';
import { Kdc, KRB5_CONF, REALM } from '../servers/kdc.js';

export const HOSTS = { worker: 'worker.cluster.test', resourceManagers: ['rm1.cluster.test', 'rm2.cluster.test'] };
const ALL_HOSTS = [HOSTS.worker, ...HOSTS.resourceManagers];
// As on many machines, the host name is the short one, and only a look-up gives the full one.
const SHORT_NAME = 'worker';
const HOSTS_FILE = `127.0.0.1 ${HOSTS.worker} ${SHORT_NAME} localhost
${HOSTS.resourceManagers.map((host, index) => `127.0.0.${11 + index} ${host}`).join('\n')}
`;
const ADMINISTRATOR = 'operator';
// The RM gives an unmanaged master its token only if the owner's short name is the whole principal.
const JOB_OWNER = `analyst@${REALM}`;
const loginAs = (principal, keytab) => ['env', `KRB5KEYTAB=${keytab}`, `KRB5PRINCIPAL=${principal}`];

export class Security {
  #dir;
  #administratorKeytab;
  /** For `writeConf`. */
  names = { hosts: HOSTS_FILE, nodeManagerHost: HOSTS.worker };

  constructor(dir) {
    this.#dir = dir;
    this.kdc = new Kdc(join(dir, 'kdc'));
    this.authority = new Authority(join(dir, 'certificates'));
    this.#administratorKeytab = this.kdc.addPrincipals(ADMINISTRATOR, [ADMINISTRATOR]);
    /** An argv through which Hadoop's own commands log in. */
    this.asAdministrator = loginAs(ADMINISTRATOR, this.#administratorKeytab);
    this.jobOwner = JOB_OWNER;
    this.asJobOwner = loginAs(JOB_OWNER, this.kdc.addPrincipals('jobs', [JOB_OWNER]));
    this.properties = { ...this.#kerberosProperties(), ...this.#tlsProperties() };
    /** With these the daemon is an administrator. */
    this.settings = {
      'yarn.kerberos.keytab': this.kdc.addPrincipals('cotenant', [`cotenant/${HOSTS.worker}`]),
      'yarn.kerberos.principal': `cotenant/_HOST@${REALM}`,
      'yarn.tls.ca': this.authority.ca,
    };
  }

  /** The host name and the mount are the sandbox's own, and go with it. */
  async start() {
    const [krb5Conf, hosts] = [join(this.#dir, 'conf/krb5.conf'), `/run/hosts-${randomUUID()}`];
    mkdirSync(join(this.#dir, 'conf'));
    writeFileSync(krb5Conf, KRB5_CONF);
    process.env.KRB5_CONFIG = krb5Conf;
    writeFileSync(hosts, HOSTS_FILE);
    execFileSync('mount', ['--bind', hosts, '/etc/hosts']);
    writeFileSync('/proc/sys/kernel/hostname', SHORT_NAME);
    await this.kdc.start();
  }

  /** Through curl, so that what the tests see does not depend on the code that they test. */
  async call(url, body) {
    const env = {
      PATH: process.env.PATH,
      KRB5_CONFIG: process.env.KRB5_CONFIG,
      KRB5_CLIENT_KTNAME: this.#administratorKeytab,
      KRB5CCNAME: join(this.#dir, 'tickets'),
    };
    const args = [
      ...['--silent', '--show-error', '--fail', '--max-time', '30', '--cacert', this.authority.ca],
      ...['--negotiate', '--user', ':', '--header', 'accept: application/json'],
      ...(body ? ['--header', 'content-type: application/json', '--data', JSON.stringify(body)] : []),
    ];
    return JSON.parse((await promisify(execFile)('curl', [...args, url], { env })).stdout);
  }

  #kerberosProperties() {
    const keytabOf = (service, hosts) =>
      this.kdc.addPrincipals(
        service,
        hosts.map((host) => `${service}/${host}`),
      );
    const secret = join(this.#dir, 'cookie-secret');
    writeFileSync(secret, randomUUID());
    return {
      'hadoop.security.authentication': 'kerberos',
      'hadoop.security.auth_to_local': `RULE:[1:$1@$0](${JOB_OWNER}) DEFAULT`,
      'hadoop.security.auth_to_local.mechanism': 'MIT',
      'hadoop.rpc.protection': 'privacy',
      'hadoop.http.filter.initializers': 'org.apache.hadoop.security.AuthenticationFilterInitializer',
      'hadoop.http.authentication.type': 'kerberos',
      'hadoop.http.authentication.kerberos.principal': '*',
      'hadoop.http.authentication.kerberos.keytab': keytabOf('HTTP', ALL_HOSTS),
      'hadoop.http.authentication.signature.secret.file': secret,
      'yarn.acl.enable': true,
      'yarn.admin.acl': `${ADMINISTRATOR},cotenant,nm`,
      'yarn.resourcemanager.hostname': HOSTS.resourceManagers[0],
      'yarn.resourcemanager.principal': `rm/_HOST@${REALM}`,
      'yarn.resourcemanager.keytab': keytabOf('rm', HOSTS.resourceManagers),
      'yarn.nodemanager.principal': `nm/_HOST@${REALM}`,
      'yarn.nodemanager.keytab': keytabOf('nm', [HOSTS.worker]),
    };
  }

  #tlsProperties() {
    const password = randomUUID();
    return {
      'yarn.http.policy': 'HTTPS_ONLY',
      'ssl.server.keystore.type': 'pkcs12',
      'ssl.server.keystore.location': this.authority.issueKeystore('servers', ALL_HOSTS, password),
      'ssl.server.keystore.password': password,
      'ssl.server.keystore.keypassword': password,
    };
  }
}

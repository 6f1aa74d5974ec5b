// A real MIT KDC on the sandbox's loopback, with a realm that lasts as long as its folder.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installedKdc } from '../../../scripts/setup/kdc.js';
import { until } from '../wait.js';

export const REALM = 'CLUSTER.TEST';
const ADDRESS = '127.0.0.1:88';

/** What clients need. DNS is never asked. */
export const KRB5_CONF = `[libdefaults]
  default_realm = ${REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  udp_preference_limit = 1
[realms]
  ${REALM} = {
    kdc = ${ADDRESS}
  }
`;

const kdcConf = (dir, plugins) => `[kdcdefaults]
  kdc_listen = ${ADDRESS}
  kdc_tcp_listen = ${ADDRESS}
[realms]
  ${REALM} = {
    database_name = ${dir}/principals
    key_stash_file = ${dir}/stash
    supported_enctypes = aes256-cts-hmac-sha1-96:normal
  }
[dbmodules]
  db_module_dir = ${plugins}
[logging]
  default = FILE:${dir}/kdc.log
`;

export class Kdc {
  #dir;
  #programs;
  #options;
  #child;

  constructor(dir) {
    const { programs, libraries, plugins } = installedKdc();
    const [client, server] = [join(dir, 'krb5.conf'), join(dir, 'kdc.conf')];
    mkdirSync(dir, { recursive: true });
    writeFileSync(client, KRB5_CONF);
    writeFileSync(server, kdcConf(dir, plugins));
    this.#dir = dir;
    this.#programs = programs;
    const env = { KRB5_CONFIG: client, KRB5_KDC_PROFILE: server, LD_LIBRARY_PATH: libraries.join(delimiter) };
    this.#options = { cwd: dir, env };
    this.#run('kdb5_util', 'create', '-s', '-P', randomUUID());
  }

  get pid() {
    return this.#child.pid;
  }

  /** Makes the principals, and returns a keytab of them. `lifetime` is the longest that their tickets may last. */
  addPrincipals(name, principals, lifetime = '1d') {
    for (const principal of principals) {
      this.#run('kadmin.local', 'addprinc', '-randkey', '+requires_preauth', '-maxlife', lifetime, principal);
    }
    return this.rekey(name, principals);
  }

  /** Gives the principals new keys, in the keytab of that name. Other keytabs of theirs stop working. */
  rekey(name, principals) {
    const keytab = join(this.#dir, `${name}.keytab`);
    this.#run('kadmin.local', 'ktadd', '-k', keytab, ...principals);
    return keytab;
  }

  /** How many times the principal has logged in. */
  logins(principal) {
    const lines = this.#log().split('\n');
    return lines.filter((line) => /AS_REQ.*ISSUE/.test(line) && line.includes(` ${principal}@${REALM} for `)).length;
  }

  async start() {
    const starts = () => this.#log().split('commencing operation').length;
    const earlier = starts();
    this.#child = spawn(join(this.#programs, 'krb5kdc'), ['-n'], { ...this.#options, stdio: 'ignore' });
    await until('the KDC to start', () => starts() > earlier);
  }

  async stop() {
    this.#child.kill('SIGKILL');
    await once(this.#child, 'exit');
  }

  #log() {
    return readFileSync(join(this.#dir, 'kdc.log'), { encoding: 'utf8', flag: 'a+' });
  }

  #run(program, ...args) {
    execFileSync(join(this.#programs, program), args, { ...this.#options, stdio: 'pipe' });
  }
}

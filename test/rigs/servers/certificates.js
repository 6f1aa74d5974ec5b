// A private certificate authority, made afresh with openssl.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { findJdk } from '../../../scripts/setup/jdk.js';

const NEW_CERTIFICATE = ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'];
const openssl = (...args) => execFileSync('openssl', args, { stdio: 'pipe' });

export class Authority {
  #dir;
  #own;

  constructor(dir) {
    mkdirSync(dir, { recursive: true });
    this.#dir = dir;
    this.#own = this.#make('authority', []);
    /** The path of its own certificate. */
    this.ca = this.#own.cert;
  }

  /** Returns the paths `{cert, key}`, both PEM. */
  issue(name, hosts = [name]) {
    const names = `subjectAltName=${hosts.map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`).join(',')}`;
    const extensions = ['-addext', names, '-addext', 'basicConstraints=CA:FALSE'];
    return this.#make(name, ['-CA', this.ca, '-CAkey', this.#own.key, ...extensions]);
  }

  /** The same as a keystore for Java. */
  issueKeystore(name, hosts, password) {
    const { cert, key } = this.issue(name, hosts);
    const keystore = join(this.#dir, `${name}.p12`);
    openssl('pkcs12', '-export', '-in', cert, '-inkey', key, '-out', keystore, '-passout', `pass:${password}`);
    return keystore;
  }

  /** Made by Java's own keytool. It holds this authority's certificate, unless another `cert` is given. */
  truststore(path, type, password, { cert = this.ca, flags = [] } = {}) {
    const args = [
      '-importcert',
      '-noprompt',
      '-file',
      cert,
      '-keystore',
      path,
      '-storetype',
      type,
      '-storepass',
      password,
    ];
    execFileSync(join(findJdk(), 'bin/keytool'), ['-J-XX:-UseContainerSupport', ...flags, ...args], { stdio: 'pipe' });
    return path;
  }

  #make(name, args) {
    const [cert, key] = [join(this.#dir, `${name}.crt`), join(this.#dir, `${name}.key`)];
    openssl(...NEW_CERTIFICATE, '-subj', `/CN=${name}`, '-keyout', key, '-out', cert, ...args);
    return { cert, key };
  }
}

import { readFile, stat } from 'node:fs/promises';
import { type ConnectionOptions, checkServerIdentity, createSecureContext } from 'node:tls';
import { fault, messageOf } from '../model/errors.js';
import type { TlsFiles } from '../model/hadoop.js';
import { MIB } from '../model/units.js';

async function readPem(path: string | undefined, label: string): Promise<string | undefined> {
  if (path === undefined) return undefined;
  const status = await stat(path);
  if (!status.isFile() || status.size > MIB) throw new Error(`${path} is not a file of 1 MiB or less`);
  const text = await readFile(path, 'utf8');
  // OpenSSL would take a Java keystore for an empty list of authorities.
  if (!text.includes(`${label}-----`)) throw new Error(`${path} holds no ${label.toLowerCase()} in PEM form`);
  if (/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(text)) throw new Error(`${path} is under a passphrase`);
  return text;
}

/**
 * Reads the files each time, so that renewed ones need no restart. The server's certificate may bear `alias` in place
 * of the host that is called. `trusted` is PEM that takes the place of `files.ca`; as in Java, each of its certificates
 * is trusted whether or not it is a root's.
 */
export async function tlsOptions(files: TlsFiles, alias?: string, trusted?: string): Promise<ConnectionOptions> {
  try {
    const secureContext = createSecureContext({
      ca: trusted ?? (await readPem(files.ca, 'CERTIFICATE')),
      allowPartialTrustChain: trusted !== undefined,
      cert: await readPem(files.cert, 'CERTIFICATE'),
      key: await readPem(files.key ?? files.cert, 'PRIVATE KEY'),
    });
    return {
      secureContext,
      rejectUnauthorized: true,
      checkServerIdentity: (host, peer) => checkServerIdentity(host, peer) && checkServerIdentity(alias ?? host, peer),
    };
  } catch (error) {
    throw fault('TLS_FILES', `the TLS files cannot be used: ${messageOf(error)}`);
  }
}

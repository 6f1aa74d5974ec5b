// MIT's KDC, unpacked into the cache. Installed, it would be started as a service of the machine.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { installPrograms, unpackPackages } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { capture } from './command.js';
import { Unavailable } from './unavailable.js';

const kdcDir = join(cacheDir, 'kdc-1');
// The programs need the very same release of Kerberos's libraries, whose names change from one system to the next.
const PARTS =
  /^(krb5-(kdc|admin-server)|lib(krb5|k5crypto|kdb5|kadm5|gssapi-krb5|gssrpc|verto(\d|-libev)|ev\d|ss\d).*)$/;

async function packages() {
  const { ok, lines } = await capture(['apt-cache', 'depends', '--recurse', '--important', 'krb5-admin-server']);
  if (!ok) throw new Unavailable('this release has no krb5-admin-server');
  return lines.filter((line) => PARTS.test(line));
}

/** curl, which brings the GSSAPI library, is how the rig itself reads a secured cluster. */
export async function setUpKdc() {
  await installPrograms({ curl: 'curl', openssl: 'openssl' });
  await cached(kdcDir, (dir) => unpackPackages('a KDC', packages, dir));
}

/** For the rig, which has no network and installs nothing. */
export function installedKdc() {
  if (!existsSync(kdcDir)) throw new Error(`there is no KDC in ${cacheDir}. Run: npm test -- yarn`);
  const libraries = ['usr/lib', 'lib']
    .map((name) => join(kdcDir, name))
    .filter(existsSync)
    .flatMap((dir) => readdirSync(dir).map((name) => join(dir, name)))
    .filter((dir) => dir.includes('-linux-gnu'));
  return { programs: join(kdcDir, 'usr/sbin'), libraries, plugins: join(libraries[0] ?? '', 'krb5/plugins/kdb') };
}

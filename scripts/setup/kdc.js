// MIT's KDC, unpacked into the cache. Installed, it would be started as a service of the machine.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { installPrograms, prepare } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { capture, say } from './command.js';
import { Unavailable } from './unavailable.js';

const kdcDir = join(cacheDir, 'kdc-1');
// The programs need the very same release of Kerberos's libraries, whose names change from one system to the next.
const PARTS =
  /^(krb5-(kdc|admin-server)|lib(krb5|k5crypto|kdb5|kadm5|gssapi-krb5|gssrpc|verto(\d|-libev)|ev\d|ss\d).*)$/;

/** @param {string} dir */
async function unpack(dir) {
  await prepare('a KDC');
  const { ok, lines } = await capture(['apt-cache', 'depends', '--recurse', '--important', 'krb5-admin-server']);
  if (!ok) throw new Unavailable('this release has no krb5-admin-server');
  say(`Downloading a KDC into ${cacheDir}`);
  try {
    execFileSync('apt-get', ['download', ...lines.filter((line) => PARTS.test(line))], { cwd: dir, stdio: 'pipe' });
  } catch (error) {
    throw new Unavailable(`apt-get could not download a KDC: ${error}`);
  }
  for (const name of readdirSync(dir)) {
    execFileSync('dpkg', ['--extract', name, '.'], { cwd: dir });
    rmSync(join(dir, name));
  }
}

/** curl, which brings the GSSAPI library, is how the rig itself reads a secured cluster. */
export async function setUpKdc() {
  await installPrograms({ curl: 'curl', openssl: 'openssl' });
  await cached(kdcDir, unpack);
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

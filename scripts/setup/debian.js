// A stock Debian 12 with no compiler and no Node, to install the package into.
import { join } from 'node:path';
import { installPrograms } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { run, say } from './command.js';
import { asRoot, requireRoot } from './root.js';
import { Unavailable } from './unavailable.js';

const debianDir = join(cacheDir, 'debian-12-2');
/** An archive, so that the cache holds nothing that only root can remove. */
export const DEBIAN_ROOT = join(debianDir, 'root.tar');

export async function setUpDebian() {
  await installPrograms({ lintian: 'lintian', man: 'man-db' });
  await cached(debianDir, async (dir) => {
    await installPrograms({ mmdebstrap: 'mmdebstrap' });
    await requireRoot('to bootstrap Debian 12');
    say(`Bootstrapping Debian 12 into ${cacheDir}`);
    const options = ['--quiet', '--variant=minbase', 'bookworm', join(dir, 'root.tar')];
    if ((await run(asRoot(['mmdebstrap', ...options], {}))) !== 0) throw new Unavailable('mmdebstrap failed');
  });
}

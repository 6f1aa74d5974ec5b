// Programs from conda-forge, in the cache.
import { join } from 'node:path';
import { cacheDir, cached } from './cache.js';
import { hasProgram, run, say } from './command.js';
import { Unavailable } from './unavailable.js';

/**
 * Their programs are then in `env/bin` of `dir`.
 * @param {string} dir
 * @param {string[]} packages
 * @param {string} [otherwise] what would do in place of micromamba
 */
export function installFromConda(dir, packages, otherwise) {
  const wanted = packages.join(', ');
  return cached(dir, async (partial) => {
    if (!hasProgram('micromamba')) throw new Unavailable(`it needs micromamba${otherwise ? `, or ${otherwise}` : ''}`);
    say(`Downloading ${wanted} from conda-forge, into ${cacheDir}`);
    const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    if ((await run(['micromamba', 'create', ...options, '--prefix', join(partial, 'env'), ...packages])) !== 0) {
      throw new Unavailable(`micromamba could not install ${wanted}`);
    }
  });
}

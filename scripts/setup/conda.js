// Programs from conda-forge, in the cache.
import { join } from 'node:path';
import { cacheDir, cached } from './cache.js';
import { hasProgram, run, say } from './command.js';
import { Unavailable } from './unavailable.js';

/**
 * @param {string} prefix
 * @param {string[]} packages
 * @param {{ otherwise?: string | undefined, flags?: string[], env?: NodeJS.ProcessEnv }} [options]
 */
export async function createEnvironment(prefix, packages, { otherwise, flags = [], env = {} } = {}) {
  const wanted = packages.join(', ');
  if (!hasProgram('micromamba')) throw new Unavailable(`it needs micromamba${otherwise ? `, or ${otherwise}` : ''}`);
  say(`Downloading ${wanted} from conda-forge, into ${cacheDir}`);
  const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', ...flags];
  if ((await run(['micromamba', 'create', ...options, '--prefix', prefix, ...packages], { env })) !== 0) {
    throw new Unavailable(`micromamba could not install ${wanted}`);
  }
}

/**
 * Their programs are then in `env/bin` of `dir`.
 * @param {string} dir
 * @param {string[]} packages
 * @param {string} [otherwise] what would do in place of micromamba
 */
export function installFromConda(dir, packages, otherwise) {
  return cached(dir, (partial) => createEnvironment(join(partial, 'env'), packages, { otherwise }));
}

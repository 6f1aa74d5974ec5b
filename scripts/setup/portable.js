// The compiler and the prebuilt parts for the portable build, and then its native files.
import { copyFileSync, cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildBinaries } from '../package/binaries.js';
import { DEBIAN_IMAGE, DEBIAN_LIBRARIES, downloadsFor } from '../package/downloads.js';
import { output } from '../package/files.js';
import { condaPackages } from '../package/notices.js';
import { LIB } from '../package/targets.js';
import { installPrograms } from './apt.js';
import { cached } from './cache.js';
import { hasProgram, projectDir } from './command.js';
import { createEnvironment } from './conda.js';
import { unpackDebs } from './debs.js';
import { Unavailable } from './unavailable.js';

/** @typedef {import('../package/targets.js').Target} Target */

/** @type {(dir: string, target: Target) => Promise<void>} */
async function fetchRuntime(dir, { conda, glibc, runtime, nodeFromNpm }) {
  const prefix = join(dir, 'runtime');
  // OpenSSL reads its configuration from under the prefix, so that must be a place which only root can write to.
  const flags = ['--platform', conda, '--relocate-prefix', `/${LIB}`];
  await createEnvironment(prefix, runtime, { flags, env: { CONDA_OVERRIDE_GLIBC: glibc } });
  for (const { name, files, extracted_package_dir } of condaPackages(prefix)) {
    const texts = files.filter((path) => path.startsWith('share/licenses/')).map((path) => join(prefix, path, '..'));
    for (const from of [join(extracted_package_dir, 'info/licenses'), ...texts].filter(existsSync)) {
      cpSync(from, join(dir, 'licenses', name), { recursive: true, dereference: true });
    }
  }
  if (!nodeFromNpm) return;
  const spec = `${nodeFromNpm.name}@${nodeFromNpm.version}`;
  const [{ filename, integrity }] = JSON.parse(output(dir, 'npm', 'pack', '--json', spec));
  if (integrity !== nodeFromNpm.integrity) throw new Error(`${spec} does not have the expected checksum`);
  output(dir, 'tar', '-xf', filename, '--no-same-owner', '--strip-components=1', '-C', prefix);
  cpSync(join(prefix, 'LICENSE'), join(dir, 'licenses/nodejs/LICENSE'));
  rmSync(join(dir, filename));
}

/** @param {Target} target */
export async function setUpPortable(target) {
  if (!hasProgram('apt-get')) throw new Unavailable('the packages are built on Debian 12');
  await installPrograms({ patchelf: 'patchelf', readelf: 'binutils' });
  const { dir, npm } = downloadsFor(target);
  await cached(dir, async (partial) => {
    const compiler = [`gxx_impl_${target.conda}=14`, `sysroot_${target.conda}=${target.glibc}`];
    await createEnvironment(join(partial, 'compiler'), compiler);
    await fetchRuntime(partial, target);
    unpackDebs(join(partial, 'debian'), target.debian, () => [...DEBIAN_LIBRARIES, ...DEBIAN_IMAGE]);
  });
  await cached(npm, async (partial) => {
    for (const name of ['package.json', 'package-lock.json']) copyFileSync(join(projectDir, name), join(partial, name));
    output(partial, 'npm', 'ci', '--omit=dev', '--ignore-scripts', '--no-audit', '--no-fund', `--cpu=${target.node}`);
  });
  await buildBinaries(target);
}

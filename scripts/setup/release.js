// The last release's .deb, built from this repository's history, to upgrade from.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { output } from '../package/files.js';
import { installPrograms, unpackPackages } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { capture, projectDir, say } from './command.js';
import { Unavailable } from './unavailable.js';

const RELEASE = '35c8f7d';
/** Holds the .deb, and under `libraries` what it depends on and a stock Debian lacks. */
export const releaseDir = join(cacheDir, `release-${RELEASE}`);

export function setUpRelease() {
  return cached(releaseDir, async (dir) => {
    await installPrograms({ git: 'git', 'dpkg-shlibdeps': 'dpkg-dev' });
    const [archive, work, libraries] = [join(dir, 'source.tar'), join(dir, 'source'), join(dir, 'libraries')];
    if (!(await capture(['git', '-C', projectDir, 'archive', '--output', archive, RELEASE])).ok) {
      throw new Unavailable(`this checkout does not have the commit ${RELEASE}`);
    }
    say(`Building the release ${RELEASE}, into ${cacheDir}`);
    for (const one of [work, libraries]) mkdirSync(one);
    output(work, 'tar', '-xf', archive);
    output(work, 'npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
    output(work, 'npm', 'run', 'build');
    const pack =
      "import('./scripts/package/deb.js').then(({ packDeb }) => packDeb(process.argv[1], { compression: 'none' }))";
    output(work, process.execPath, '--eval', pack, dir);
    for (const path of [archive, work]) rmSync(path, { recursive: true });
    await unpackPackages('libbpf', async () => ['libbpf1', 'libelf1'], libraries);
  });
}

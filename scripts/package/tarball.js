// The portable build with a script that installs it.
import { join } from 'node:path';
import { checksums, filesIn, filled, output, VERSION, withTemporaryDir, write } from './files.js';
import { LIB, TARGETS } from './targets.js';
import { layOutTree, ownedPaths } from './tree.js';

/** @type {(outDir: string, options?: import('./tree.js').PackOptions) => string} */
export const packTarball = (outDir, { target = TARGETS.x64, version = VERSION } = {}) =>
  withTemporaryDir((work) => {
    const name = `cotenant-${version}-linux-${target.node}`;
    const [top, file] = [join(work, name), join(outDir, `${name}.tar.gz`)];
    layOutTree(join(top, 'root'), target);
    const fields = { PATHS: ownedPaths(join(top, 'root')).join('\n'), MACHINE: target.machine, GLIBC: target.glibc };
    const scripts = {
      install: filled('deploy/tarball/install', fields),
      [`root/${LIB}/uninstall`]: filled('deploy/tarball/uninstall', fields),
    };
    write(top, scripts, 0o755);
    write(top, { SHA256SUMS: checksums('sha256', top, filesIn(top)) });
    output(work, 'tar', '--sort=name', '--owner=0', '--group=0', '--mode=u=rwX,go=rX', '-czf', file, name);
    return file;
  });

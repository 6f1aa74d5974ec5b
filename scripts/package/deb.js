// Has dpkg pack the portable build.
import { mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { checksums, filesIn, filled, output, source, VERSION, withTemporaryDir, write } from './files.js';
import { TARGETS } from './targets.js';
import { DOC, layOutTree } from './tree.js';

const SCRIPTS = ['postinst', 'prerm', 'postrm'];

/** @param {string} version */
function changelog(version) {
  const maintainer = /^Maintainer: (.*)$/m.exec(source('deploy/debian/control'))?.[1];
  const date = new Date().toUTCString().replace('GMT', '+0000');
  return `cotenant (${version}) stable; urgency=medium\n\n  * Release ${version}.\n\n -- ${maintainer}  ${date}\n`;
}

/** @type {(outDir: string, options?: import('./tree.js').PackOptions & { compression?: string }) => string} */
export const packDeb = (outDir, { target = TARGETS.x64, version = VERSION, compression = 'xz' } = {}) =>
  withTemporaryDir((root) => {
    layOutTree(root, target);
    // Debian's own places. Where /lib is a link, dpkg would lose a file that an upgrade moved from there to /usr/lib.
    mkdirSync(join(root, 'lib'));
    renameSync(join(root, 'usr/lib/systemd'), join(root, 'lib/systemd'));
    renameSync(join(root, 'usr/share/zsh/site-functions'), join(root, 'usr/share/zsh/vendor-completions'));
    // postinst copies it. As a conffile, an edited one would stop each upgrade that changed it, to ask a question.
    renameSync(join(root, 'etc/cotenant/config.yaml'), join(root, 'usr/share/cotenant/config.yaml'));
    write(root, {
      'usr/share/lintian/overrides/cotenant': source('deploy/debian/lintian-overrides'),
      [`${DOC}/copyright`]: source('deploy/debian/copyright'),
      [`${DOC}/changelog.gz`]: gzipSync(changelog(version), { level: 9 }),
    });
    const size = Number.parseInt(output(root, 'du', '-sk', '--apparent-size', '.'), 10);
    const fields = { VERSION: version, ARCHITECTURE: target.debian, GLIBC: target.glibc, SIZE: String(size) };
    const control = join(root, 'DEBIAN');
    write(control, {
      control: filled('deploy/debian/control', fields),
      md5sums: checksums('md5', root, filesIn(root)),
    });
    write(control, Object.fromEntries(SCRIPTS.map((name) => [name, source(`deploy/debian/${name}`)])), 0o755);
    output(root, 'chmod', '-R', 'u=rwX,go=rX', '.');
    const file = join(outDir, `cotenant_${version}_${target.debian}.deb`);
    output(root, 'dpkg-deb', '--root-owner-group', `-Z${compression}`, '--build', root, file);
    return file;
  });

// The container image: the portable build, and the few files of Debian that a host would otherwise supply.
import { chmodSync, cpSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { projectDir } from '../setup/command.js';
import { DEBIAN_IMAGE, downloadsFor } from './downloads.js';
import { output, VERSION, withTemporaryDir, write } from './files.js';
import { debianPart, writeNotices } from './notices.js';
import { TARGETS } from './targets.js';
import { layOutTree } from './tree.js';

/** @typedef {import('./targets.js').Target} Target */

const UNUSED = /^(DEBIAN|usr\/share|usr\/lib\/[^/]+\/gconv)$/;
// The launcher needs a shell, the daemon runs `id`, and the rest is for `kubectl exec` and `kubectl cp`.
const PROGRAMS = ['sh', 'id', 'cat', 'env', 'grep', 'ls', 'ps', 'sleep', 'tar'];
/** @type {Record<string, string>} */
const LICENSES = {
  libc6: 'LGPL-2.1-or-later',
  'busybox-static': 'GPL-2.0-only',
  libkeyutils1: 'LGPL-2.0-or-later',
  libssl3: 'Apache-2.0',
};

/** @type {(root: string, target: Target) => void} */
export function layOutImage(root, target) {
  const parts = layOutTree(root, target);
  for (const name of DEBIAN_IMAGE) {
    const from = downloadsFor(target).debian(name);
    cpSync(from, root, {
      recursive: true,
      verbatimSymlinks: true,
      filter: (path) => !UNUSED.test(relative(from, path)),
    });
    // Where vulnerability scanners look, in an image without dpkg.
    write(root, { [`var/lib/dpkg/status.d/${name}`]: readFileSync(join(from, 'DEBIAN/control')) });
  }
  // The others are Kerberos.
  writeNotices(root, [...parts, ...DEBIAN_IMAGE.map((name) => debianPart(name, LICENSES[name] ?? 'MIT', target))]);
  write(root, {
    'etc/passwd': 'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/sh\n',
    'etc/group': 'root:x:0:\nnogroup:x:65534:\n',
    'etc/nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\n',
    'etc/os-release': 'ID=debian\nVERSION_ID="12"\nPRETTY_NAME="cotenant, with libraries of Debian 12"\n',
  });
  for (const name of PROGRAMS) symlinkSync('busybox', join(root, 'bin', name));
  for (const dir of ['root', 'run', 'tmp', 'var/tmp']) mkdirSync(join(root, dir));
  // The service account's token is mounted under /var/run.
  symlinkSync('../run', join(root, 'var/run'));
  output(root, 'chmod', '-R', 'u=rwX,go=rX', '.');
  for (const dir of ['tmp', 'var/tmp']) chmodSync(join(root, dir), 0o1777);
}

/**
 * An archive that Docker, Podman, skopeo and containerd all read.
 * @type {(outDir: string, options?: import('./tree.js').PackOptions & { name?: string }) => string}
 */
export const packImage = (outDir, { target = TARGETS.x64, version = VERSION, name = `cotenant:${version}` } = {}) =>
  withTemporaryDir((work) => {
    const [root, file] = [join(work, 'root'), join(outDir, `cotenant-${version}-image-${target.node}.tar`)];
    layOutImage(root, target);
    // buildah does not write over an archive.
    rmSync(file, { force: true });
    // A store of its own, of a kind that needs no mount, leaves the machine's alone.
    const store = ['--root', join(work, 'store'), '--runroot', join(work, 'run'), '--storage-driver', 'vfs'];
    const options = ['--pull-never', '--isolation=chroot', `--platform=linux/${target.debian}`];
    const inputs = ['--file', join(projectDir, 'deploy/Dockerfile'), '--build-context', `root=${root}`];
    mkdirSync(join(work, 'empty'));
    output(
      work,
      'buildah',
      ...store,
      'build',
      ...options,
      ...inputs,
      '--tag',
      `docker-archive:${file}:${name}`,
      'empty',
    );
    return file;
  });

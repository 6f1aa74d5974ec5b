// Where the prebuilt parts of the portable build are kept. scripts/setup/portable.js fetches them.
import { join } from 'node:path';
import { cacheDir, digest, digestOf } from '../setup/cache.js';
import { projectDir } from '../setup/command.js';

/** libbpf is linked in, and the last is only headers. */
export const DEBIAN_LIBRARIES = ['libbpf-dev', 'libelf1', 'linux-libc-dev'];
/** All that the image has beside the portable build: glibc, a shell with `id`, and Kerberos. */
export const DEBIAN_IMAGE = [
  ...['libc6', 'busybox-static', 'libgssapi-krb5-2', 'libkrb5-3', 'libk5crypto3', 'libkrb5support0'],
  ...['libcom-err2', 'libkeyutils1', 'libssl3'],
];

/** @param {import('./targets.js').Target} target */
export function downloadsFor(target) {
  const dir = join(cacheDir, `portable-${target.node}-${digestOf([1, target, DEBIAN_LIBRARIES, DEBIAN_IMAGE])}`);
  const triple = `${target.machine}-conda-linux-gnu`;
  return {
    dir,
    /** @param {string} name such as g++ */
    tool: (name) => join(dir, 'compiler/bin', `${triple}-${name}`),
    /** The oldest glibc, and nothing else. */
    sysroot: join(dir, 'compiler', triple, 'sysroot'),
    /** Node and its libraries. */
    runtime: join(dir, 'runtime'),
    /** A folder of texts for each of the runtime's packages. */
    licenses: join(dir, 'licenses'),
    /** @param {string} name a Debian package, unpacked, with its control file in DEBIAN */
    debian: (name) => join(dir, 'debian', name),
    /** Holds node_modules for the target. */
    npm: join(cacheDir, `portable-npm-${target.node}-${digest(join(projectDir, 'package-lock.json'))}`),
  };
}

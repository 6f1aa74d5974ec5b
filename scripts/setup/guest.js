// Prepares the kernel and initramfs that test/rigs/guest.js boots. They are unpacked into the cache, never installed.
import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { installPrograms } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { hasProgram, run, say } from './command.js';
import { asRoot, requireRoot } from './root.js';
import { Unavailable } from './unavailable.js';

/** @typedef {'v2' | 'v1'} Layout */

// Debian's and Ubuntu's. The cloud flavours will not do: they lack 9p.
const GENERIC = ['linux-image-amd64', 'linux-image-generic'];
// Debian builds 6.12 without the v1 memory and cpuset controllers.
const META_PACKAGES = { v2: ['linux-image-6.12-amd64', ...GENERIC], v1: GENERIC };
// Raise it when the cache's contents change.
const REVISION = 1;
const BOOT_MODULES = ['virtio_pci', 'virtio_blk', '9pnet_virtio', '9p', 'overlay'];
// Just enough to reach the run's folder, so that changing the rig does not outdate the cache.
const INIT = `#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do insmod $module; done
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 rig /rig
exec sh /rig/guest-boot.sh
`;

/**
 * What a command prints, as bytes. Throws if it fails.
 * @param {string[]} command
 * @param {{ cwd?: string, input?: string }} [options]
 */
function output([program = '', ...args], options) {
  const env = { ...process.env, LC_ALL: 'C', PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  return execFileSync(program, args, { ...options, env, stdio: 'pipe', maxBuffer: 2 ** 28 });
}

/**
 * The versioned kernel packages beneath a package: one on Debian 12, an image and its modules on Ubuntu.
 * @param {string} name
 * @returns {string[]}
 */
function kernelParts(name) {
  const depends = output(['apt-cache', 'depends', name]).toString();
  const parts = depends.match(/(?<=Depends: )linux-(image|binary|modules)-\d\S+/g) ?? [];
  return [...new Set(parts.flatMap((part) => [part, ...kernelParts(part)]))];
}

/** @param {Layout} layout */
function kernelPackages(layout) {
  for (const name of META_PACKAGES[layout]) {
    if (!/Candidate: \d/.test(output(['apt-cache', 'policy', name]).toString())) continue;
    const parts = kernelParts(name);
    if (parts.length > 0) return parts;
  }
  throw new Error(`there is no ${META_PACKAGES[layout].join(' or ')}`);
}

/**
 * @param {Layout} layout
 * @param {string} dir
 */
async function download(layout, dir) {
  const attempt = () => {
    // Installing busybox-static would replace the host's busybox and rebuild the host's initramfs.
    const packages = [...kernelPackages(layout), 'busybox-static'];
    say(`Downloading ${packages.join(', ')} for the ${layout} guest`);
    output(['apt-get', 'download', ...packages], { cwd: dir });
  };
  try {
    return attempt();
  } catch {
    // Mirrors drop a kernel soon after its successor appears, so the likely cause is old lists.
    await requireRoot('to update the package lists');
    say('Updating the package lists');
    await run(asRoot(['apt-get', 'update'], {}));
  }
  try {
    attempt();
  } catch (error) {
    throw new Unavailable(`apt could not download a kernel for the guest: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * Newer releases keep under /usr what older ones keep under /.
 * @param {string} tree
 * @param {string} path
 */
function locate(tree, path) {
  const found = [join(tree, path), join(tree, 'usr', path)].find((candidate) => existsSync(candidate));
  if (!found) throw new Error(`the guest's packages have no /${path}`);
  return found;
}

/**
 * The files of the modules needed to mount the host's root, in load order. Built-in ones have none.
 * @param {string} dir
 * @param {string} release
 */
function bootModules(dir, release) {
  const modprobe = ['modprobe', '--config', '/dev/null', '--dirname', dir, '--set-version', release];
  const plan = output([...modprobe, '--show-depends', '--all', ...BOOT_MODULES]).toString();
  return [...new Set(plan.match(/(?<=^insmod ).*\.ko(\.\w+)?/gm))];
}

/**
 * @param {string} stage a new folder to work in
 * @param {string} busybox
 * @param {string[]} modules
 */
function initramfs(stage, busybox, modules) {
  for (const name of ['bin', 'modules', 'rig']) mkdirSync(join(stage, name), { recursive: true });
  copyFileSync(busybox, join(stage, 'bin/busybox'));
  writeFileSync(join(stage, 'init'), INIT, { mode: 0o755 });
  for (const [index, file] of modules.entries()) {
    const reader = file.endsWith('.xz') ? 'xzcat' : file.endsWith('.zst') ? 'zstdcat' : 'cat';
    const name = `${String(index).padStart(2, '0')}-${basename(file).split('.')[0]}.ko`;
    writeFileSync(join(stage, 'modules', name), output([reader, file]));
  }
  const input = readdirSync(stage, { recursive: true }).sort().join('\n');
  return output(['cpio', '--create', '--format=newc', '--owner=0:0'], { cwd: stage, input });
}

/** @param {string} modules a lib/modules folder with one kernel's modules */
const releaseIn = (modules) => readdirSync(modules)[0] ?? '';

/**
 * @param {Layout} layout
 * @param {string} dir
 */
async function build(layout, dir) {
  await installPrograms({ cpio: 'cpio', xzcat: 'xz-utils', zstdcat: 'zstd' });
  const tree = join(dir, 'unpacked');
  mkdirSync(tree);
  await download(layout, tree);

  say('Unpacking the kernel into the cache and building its initramfs');
  for (const archive of readdirSync(tree)) output(['dpkg-deb', '-x', join(tree, archive), tree]);
  const modules = locate(tree, 'lib/modules');
  const release = releaseIn(modules);
  for (const name of ['vmlinuz', 'config']) copyFileSync(locate(tree, `boot/${name}-${release}`), join(dir, name));
  mkdirSync(join(dir, 'lib'));
  renameSync(modules, join(dir, 'lib/modules'));
  output(['depmod', '--basedir', dir, release]);
  const archive = initramfs(join(tree, 'initramfs'), locate(tree, 'bin/busybox'), bootModules(dir, release));
  writeFileSync(join(dir, 'initramfs'), archive);
  rmSync(tree, { recursive: true });
}

/**
 * Returns the paths of what QEMU boots. Needs root only to install missing programs or update apt's lists.
 * @param {Layout} layout
 */
export async function setUpGuest(layout) {
  if (process.arch !== 'x64') {
    throw new Unavailable(`the guest runs this machine's programs on an x86-64 kernel, but they are ${process.arch}`);
  }
  const dir = join(cacheDir, `guest-${layout}-${REVISION}`);
  if (!existsSync(dir) && !hasProgram('apt-get')) {
    throw new Unavailable("there is no apt-get with which to download the guest's kernel");
  }
  await installPrograms({
    'qemu-system-x86_64': 'qemu-system-x86',
    modprobe: 'kmod',
    ip: 'iproute2',
    'mkfs.ext4': 'e2fsprogs',
  });
  await cached(dir, (partial) => build(layout, partial));

  const modules = join(dir, 'lib/modules');
  const release = releaseIn(modules);
  if (layout === 'v1' && /CONFIG_(MEMCG|CPUSETS)_V1 is not set/.test(readFileSync(join(dir, 'config'), 'utf8'))) {
    throw new Unavailable(`this release's kernel, ${release}, lacks the cgroup v1 memory or cpuset controller`);
  }
  return { kernel: join(dir, 'vmlinuz'), initramfs: join(dir, 'initramfs'), modules: join(modules, release) };
}

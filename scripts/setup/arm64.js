// The arm64 build, and the emulators and the kernel that run it.
import { readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { TARGETS } from '../package/targets.js';
import { installPrograms } from './apt.js';
import { cacheDir, cached } from './cache.js';
import { unpackDebs } from './debs.js';
import { setUpPortable } from './portable.js';

const DIR = join(cacheDir, 'guest-arm64-1');
export const ARM64_KERNEL = join(DIR, 'vmlinuz');

/** @param {string} dir */
async function fetchKernel(dir) {
  const unpacked = join(dir, 'unpacked');
  // The guest has only an initramfs, so the smallest flavour will do, without its modules.
  unpackDebs(unpacked, 'arm64', (dependsOf) => dependsOf('linux-image-cloud-arm64'));
  const files = readdirSync(unpacked, { recursive: true, encoding: 'utf8' });
  const kernel = files.find((path) => path.includes('/boot/vmlinuz-'));
  if (!kernel) throw new Error('linux-image-cloud-arm64 has no kernel');
  renameSync(join(unpacked, kernel), join(dir, 'vmlinuz'));
  rmSync(unpacked, { recursive: true });
}

export async function setUpArm64() {
  await installPrograms({ 'qemu-aarch64': 'qemu-user', 'qemu-system-aarch64': 'qemu-system-arm', cpio: 'cpio' });
  await setUpPortable(TARGETS.arm64);
  await cached(DIR, fetchKernel);
}

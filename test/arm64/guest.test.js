// The arm64 tarball on an arm64 kernel, in an emulated guest that has only glibc 2.28 and busybox.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { downloadsFor } from '../../scripts/package/downloads.js';
import { write } from '../../scripts/package/files.js';
import { packTarball } from '../../scripts/package/tarball.js';
import { TARGETS } from '../../scripts/package/targets.js';
import { ARM64_KERNEL } from '../../scripts/setup/arm64.js';
import { run } from '../rigs/packages/roots.js';

const TIMEOUT_MS = 15 * 60_000;

function makeInitramfs() {
  const dir = mkdtempSync(join(tmpdir(), 'arm64-'));
  const [root, { sysroot, debian }] = [join(dir, 'root'), downloadsFor(TARGETS.arm64)];
  for (const name of ['proc', 'sys', 'dev', 'run', 'tmp']) mkdirSync(join(root, name), { recursive: true });
  run('cp', '-a', join(sysroot, 'lib64'), root);
  symlinkSync('lib64', join(root, 'lib'));
  cpSync(join(debian('busybox-static'), 'bin'), join(root, 'bin'), { recursive: true });
  write(root, { init: readFileSync(new URL('guest-init.sh', import.meta.url)) }, 0o755);
  renameSync(packTarball(dir, { target: TARGETS.arm64 }), join(root, 'cotenant.tar.gz'));
  run('env', '-C', root, 'sh', '-c', 'find . | cpio --create --format=newc --quiet >../initramfs');
  return join(dir, 'initramfs');
}

/** Returns the guest's console. */
function boot(initramfs) {
  const args = [
    ...'-accel tcg,thread=multi -M virt -cpu cortex-a72 -smp 2 -m 3G'.split(' '),
    ...'-nodefaults -no-user-config -nic none -display none -no-reboot -serial stdio'.split(' '),
    ...['-kernel', ARM64_KERNEL, '-initrd', initramfs, '-append', 'console=ttyAMA0 quiet panic=-1 mitigations=off'],
  ];
  const options = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], timeout: TIMEOUT_MS };
  return spawnSync('qemu-system-aarch64', args, options).stdout;
}

test('it senses by eBPF, throttles a container for a pod, and restores the node', (t) => {
  const printed = boot(makeInitramfs());
  const seen = Object.fromEntries([...printed.matchAll(/^seen (\w+) (.*)/gm)].map(([, name, value]) => [name, value]));
  assert.deepEqual([seen.machine, seen.restored], ['aarch64', 'none'], printed);
  t.diagnostic(`YARN’s part of the CPU time was ${seen.unmanaged} without the daemon, and ${seen.managed} with it`);
  assert.equal(JSON.parse(seen.status).sensor.name, 'ebpf', printed);
  assert.ok(Number(seen.unmanaged) > 0.4, printed);
  assert.ok(Number(seen.managed) > 0 && Number(seen.managed) < 0.1, printed);
});

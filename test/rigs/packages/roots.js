// File systems of their own to install the packages into. They are for the sandbox, and their mounts go with it.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { downloadsFor } from '../../../scripts/package/downloads.js';
import { write } from '../../../scripts/package/files.js';
import { TARGETS } from '../../../scripts/package/targets.js';

if (!existsSync('/run/cotenant-disposable-node')) throw new Error('this must run inside test/rigs/sandbox.js');

export const ACTING = { mode: 'enforce', stateDir: '/var/lib/cotenant' };
export const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe' });

/** `fill` puts the files in. The root shares the sandbox's /proc, /sys, /dev and /run. */
export function makeRoot(fill) {
  const ROOT = mkdtempSync(join(tmpdir(), 'root-'));
  run('mount', '-t', 'tmpfs', '-o', 'mode=755', 'tmpfs', ROOT);
  fill(ROOT);
  for (const path of ['/proc', '/sys', '/dev', '/run']) {
    mkdirSync(ROOT + path, { recursive: true });
    run('mount', path === '/run' ? '--bind' : '--rbind', path, ROOT + path);
  }
  const ENTER = ['chroot', ROOT, 'env', '-i', 'PATH=/usr/sbin:/usr/bin:/sbin:/bin'];
  return { ROOT, ENTER, inside: (script) => run(...ENTER, 'sh', '-ec', script) };
}

/** Only the libraries of glibc 2.17, and a static busybox for a shell. */
export function makeOldRoot() {
  const { sysroot, debian } = downloadsFor(TARGETS.x64);
  return makeRoot((dir) => {
    run('cp', '-a', join(sysroot, 'lib64'), dir);
    cpSync(join(debian('busybox-static'), 'bin'), join(dir, 'bin'), { recursive: true });
    run('chroot', dir, '/bin/busybox', '--install', '-s', '/bin');
    mkdirSync(join(dir, 'tmp'));
  });
}

/**
 * Until the test ends, the root seems to run systemd. Returns a function that takes the requests made since its last call.
 * The unit under the real systemd is in test/debian.
 */
export function pretendSystemd(t, root) {
  const script = `#!/bin/sh
case "$*" in *is-*) [ ! -e /tmp/disabled ] ;; *) echo "$*" | sed 's/--quiet //; s/ cotenant.service//' >>/tmp/requests ;; esac`;
  write(root, { 'bin/systemctl': script }, 0o755);
  mkdirSync('/run/systemd/system', { recursive: true });
  t.after(() => run('rm', '-rf', '/run/systemd', `${root}/bin/systemctl`, `${root}/tmp/disabled`));
  return () => {
    const requests = readFileSync(`${root}/tmp/requests`, 'utf8').trim().split('\n');
    rmSync(`${root}/tmp/requests`);
    return requests;
  };
}

import { copyFileSync, existsSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startIn } from '../loads.js';

const PROGRAM = join(tmpdir(), 'kubelet');

/** A shell stands in for kubelet, since that takes any arguments. */
export function pretendKubelet(cgroup, ...flags) {
  if (!existsSync(PROGRAM)) copyFileSync('/bin/sh', PROGRAM);
  return startIn(cgroup, [PROGRAM, '-c', 'while :; do sleep 1; done', 'kubelet', ...flags]);
}

export function freeBytesIn(folder) {
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize;
}

/** One that would evict pods once `roomBytes` more have been written to the folder's file system. Returns that threshold. */
export function kubeletWithRoom(cgroup, folder, roomBytes) {
  const threshold = freeBytesIn(folder) - roomBytes;
  pretendKubelet(cgroup, `--root-dir=${folder}`, `--eviction-hard=nodefs.available<${threshold}`);
  return threshold;
}

/** A command that adds `mebibytes` to a file in the folder ten times a second, without end. */
export const endlessWriter = (folder, mebibytes) =>
  `exec >>${folder}/endless-$$; while :; do dd if=/dev/zero bs=1M count=${mebibytes} status=none; sleep 0.1; done`;

// These files are read from the process's own memory, so they wait for its mmap lock, which a starved
// process can hold for seconds. Nothing in the daemon may wait that long, and Node has only four threads for files.
import { readFile } from 'node:fs/promises';

// A read that does not wait takes well under a millisecond.
const PATIENCE_MS = 200;
const MOST_STUCK = 2;
const stuck = new Set<string>();

/** Undefined if it cannot be had now, so that the caller tries again later. Empty if the process has gone. */
async function readPatiently(pid: number, file: string): Promise<string | undefined> {
  const path = `/proc/${pid}/${file}`;
  if (stuck.has(path) || stuck.size >= MOST_STUCK) return undefined;
  const read = readFile(path, 'utf8').catch(() => '');
  // An aborted sleep would make two errors, whose stacks cost more than the read.
  const text = await new Promise<string | undefined>((resolve) => {
    const timer = setTimeout(() => resolve(undefined), PATIENCE_MS);
    void read.then(resolve).then(() => clearTimeout(timer));
  });
  if (text !== undefined) return text;
  stuck.add(path);
  void read.then(() => stuck.delete(path));
  return undefined;
}

export async function readStrings(pid: number, file: 'cmdline' | 'environ'): Promise<string[] | undefined> {
  return (await readPatiently(pid, file))?.split('\0');
}

/** What it has written and shares with no other process. The kernel walks all of its page tables for this. */
export async function readPrivateBytes(pid: number): Promise<number | undefined> {
  const kibibytes = /^Private_Dirty:\s+(\d{1,15}) kB$/m.exec((await readPatiently(pid, 'smaps_rollup')) ?? '')?.[1];
  return kibibytes === undefined ? undefined : Number(kibibytes) * 1024;
}

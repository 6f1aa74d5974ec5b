// Finds and ends what the rig started. Containers detach, so they are found by their working folder.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { until } from '../wait.js';

function describe(pid) {
  try {
    const [, name, parent] = /\((.*)\) \S (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return [{ pid: Number(pid), parent: Number(parent), name, cwd: readlinkSync(`/proc/${pid}/cwd`) }];
  } catch {
    // It has ended, or is a zombie.
    return [];
  }
}

/** The processes that work in `dir` or below it, and their descendants. */
export function processesIn(dir) {
  const all = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap(describe);
  const found = new Set(all.filter(({ cwd }) => `${cwd}/`.startsWith(`${dir}/`)));
  for (const { pid } of found) {
    for (const child of all.filter(({ parent }) => parent === pid)) found.add(child);
  }
  return [...found];
}

export async function killProcessesIn(dir) {
  await until(`the processes in ${dir} to end`, () => {
    const left = processesIn(dir);
    for (const { pid } of left) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    return left.length === 0;
  });
}

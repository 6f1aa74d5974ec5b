// All that the daemon could change on the node, read without knowing what it does change.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { allowed } from '../rigs/cgroups.js';

// They can be written, but hold members or counters.
const NO_SETTING = /^(tasks|cgroup\.(procs|threads))$|\.(pressure|peak)$|usage|failcnt|oom_control/;

function addSettings(folder, values, except) {
  if (except && folder.endsWith(except)) return;
  values[folder] = 'a cgroup';
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) addSettings(path, values, except);
    else if (entry.isFile() && !NO_SETTING.test(entry.name) && (statSync(path).mode & 0o600) === 0o600)
      values[path] = readFileSync(path, 'utf8');
  }
}

const ioClassOf = (pid) => spawnSync('ionice', ['--pid', String(pid)], { encoding: 'utf8' }).stdout;

function ofProcess(pid) {
  const read = (file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  try {
    const values = {
      cgroups: read('cgroup'),
      oom_score_adj: read('oom_score_adj'),
      affinity: allowed(pid),
      ioprio: ioClassOf(pid),
    };
    // One that is exiting has let go of its memory, and of its place in some hierarchies.
    return read('statm').startsWith('0 ') ? [] : Object.entries(values);
  } catch (error) {
    if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
    return [];
  }
}

/** Every setting of every cgroup, but for the tree `except`; the qdiscs; and where these processes are. */
export function snapshot(pids = [], except = undefined) {
  const values = { qdiscs: execFileSync('tc', ['qdisc', 'show'], { encoding: 'utf8' }) };
  addSettings('/sys/fs/cgroup', values, except);
  for (const pid of pids) for (const [name, value] of ofProcess(pid)) values[`pid ${pid} ${name}`] = value;
  return values;
}

/** `[before, after]` by name. A process that has ended is no difference. */
export function differences(before, after) {
  const names = Object.keys({ ...before, ...after }).filter((name) => name in after || !name.startsWith('pid '));
  const changed = names.filter((name) => before[name] !== after[name]);
  return Object.fromEntries(changed.map((name) => [name, [before[name], after[name]]]));
}

// Runs a command on a disposable node: namespaces of its own over cgroups made beneath the caller's.
// Usage: node test/rigs/sandbox.js [--layout v1] [--memory BYTES] -- COMMAND...
import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const PREFIX = 'cotenant-test-';
const CONTROLLERS = ['cpu', 'cpuacct', 'cpuset', 'memory', 'blkio'];
const read = (...path) => readFileSync(join(...path), 'utf8').trim();

/** The caller's own cgroup folder in each hierarchy. `controllers` is empty for the unified one. */
function ownCgroups() {
  const mounts = read('/proc/self/mountinfo')
    .split('\n')
    .map((line) => {
      const [left, right] = line.split(' - ').map((half) => half.split(' '));
      return { root: left[3], point: left[4], type: right[0], options: right[2].split(',') };
    });
  return read('/proc/self/cgroup')
    .split('\n')
    .flatMap((line) => {
      const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line);
      const names = controllers.split(',');
      if (controllers && !names.some((name) => CONTROLLERS.includes(name))) return [];
      const mount = mounts.findLast((m) =>
        controllers ? m.type === 'cgroup' && m.options.includes(names[0]) : m.type === 'cgroup2',
      );
      return mount ? [{ controllers, dir: join(mount.point, path.slice(mount.root.length)) }] : [];
    });
}

async function removeTree(dir) {
  if (!existsSync(dir)) return;
  for (const entry of readdirSync(dir, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeTree(join(dir, entry.name));
  }
  // The namespace's processes are killed, but take a moment to leave.
  for (let attempt = 0; ; attempt++) {
    try {
      return rmdirSync(dir);
    } catch (error) {
      if (error.code === 'ENOENT') return;
      if (error.code !== 'EBUSY' || attempt === 600) throw error;
      await sleep(50);
    }
  }
}

/** Removes what a killed run left. */
async function sweep(dir) {
  for (const name of readdirSync(dir)) {
    if (name.startsWith(PREFIX) && !existsSync(`/proc/${name.slice(PREFIX.length)}`)) await removeTree(join(dir, name));
  }
}

/** Two CPUs on any machine, so that every test sees the same node. */
function firstTwoCpus() {
  const list = /Cpus_allowed_list:\s*(.*)/.exec(read('/proc/self/status'))[1];
  const cpus = list.split(',').flatMap((range) => {
    const [from, to = from] = range.split('-').map(Number);
    return from < to ? [from, from + 1] : [from];
  });
  return cpus.slice(0, 2).join(',');
}

function size(parent, dir, memoryBytes) {
  const set = (file, value) => existsSync(join(dir, file)) && writeFileSync(join(dir, file), String(value));
  if (existsSync(join(dir, 'tasks')) && existsSync(join(dir, 'cpuset.mems')))
    set('cpuset.mems', read(parent, 'cpuset.mems'));
  set('cpuset.cpus', firstTwoCpus());
  set('memory.limit_in_bytes', memoryBytes);
  set('memory.max', memoryBytes);
}

function run(command, env) {
  const child = spawn(command[0], command.slice(1), { stdio: 'inherit', env });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill('SIGKILL'));
  return new Promise((resolve, reject) => child.on('error', reject).on('exit', (code) => resolve(code ?? 130)));
}

const { values, positionals } = parseArgs({
  options: { layout: { type: 'string' }, memory: { type: 'string', default: String(6 * 2 ** 30) } },
  allowPositionals: true,
});
const own = ownCgroups().filter(({ controllers }) => controllers || values.layout !== 'v1');
const dirs = own.map(({ dir }) => join(dir, PREFIX + process.pid));
try {
  for (const [index, { dir }] of own.entries()) {
    await sweep(dir);
    mkdirSync(dirs[index]);
    size(dir, dirs[index], values.memory);
  }
  process.exitCode = await run(['sh', fileURLToPath(new URL('sandbox.sh', import.meta.url)), ...positionals], {
    ...process.env,
    SANDBOX_CGROUPS: dirs.join('\n'),
    SANDBOX_HIERARCHIES: own.map(({ controllers }) => controllers || 'unified').join(' '),
  });
} finally {
  for (const dir of dirs) await removeTree(dir);
}

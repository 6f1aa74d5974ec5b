// Runs a command on a disposable node: namespaces of its own over cgroups made beneath the caller's.
// Usage: node test/rigs/sandbox.js [--layout v1] [--memory BYTES] -- COMMAND...
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const PREFIX = 'cotenant-test-';
const CONTROLLERS = ['cpu', 'cpuacct', 'cpuset', 'memory', 'blkio'];
const V2_CONTROLLERS = ['cpu', 'cpuset', 'memory', 'io', 'pids'];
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

async function removeTree(dir, deadline = Date.now() + 30_000) {
  // The namespace's processes are killed, but take a moment to leave, and may yet make a cgroup.
  for (;;) {
    try {
      for (const entry of readdirSync(dir, { withFileTypes: true })) {
        if (entry.isDirectory()) await removeTree(join(dir, entry.name), deadline);
      }
      return rmdirSync(dir);
    } catch (error) {
      if (error.code === 'ENOENT' || error.code === 'ENODEV') return;
      if (error.code !== 'EBUSY' || Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

/** Removes what a killed run left. */
async function sweep(dir) {
  for (const name of readdirSync(dir)) {
    if (!name.startsWith(PREFIX)) continue;
    const pid = Number(name.slice(PREFIX.length));
    if (pid === process.pid || (pid > 0 && !existsSync(`/proc/${pid}`))) await removeTree(join(dir, name));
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
  // So that other work on the machine does not take the node's CPUs.
  set('cpu.shares', 262144);
  set('cpu.weight', 10000);
  set('memory.limit_in_bytes', memoryBytes);
  set('memory.max', memoryBytes);
}

function refuse(reason) {
  console.error(`sandbox: ${reason}`);
  process.exit(2);
}

/** The v2 controllers that the node needs and `file` does not list. */
function missingFrom(dir, file) {
  const listed = read(dir, file).split(' ');
  return V2_CONTROLLERS.filter((name) => !listed.includes(name));
}

function needsScope(dir) {
  if (process.env.SANDBOX_IN_SCOPE || !existsSync('/run/systemd/system')) return false;
  return missingFrom(dir, 'cgroup.subtree_control').length > 0;
}

/** Makes the caller's v2 cgroup hand the node's controllers down. */
function delegate(dir) {
  const wanted = missingFrom(dir, 'cgroup.subtree_control');
  if (wanted.length === 0) return;
  if (!process.env.SANDBOX_IN_SCOPE) {
    refuse(`${dir} does not hand down ${wanted.join(', ')}, and there is no systemd to ask for a scope that does.`);
  }
  // We are alone in the scope and step aside. systemd removes this cgroup with the scope.
  mkdirSync(join(dir, 'supervisor'));
  writeFileSync(join(dir, 'supervisor', 'cgroup.procs'), String(process.pid));
  const absent = missingFrom(dir, 'cgroup.controllers');
  if (absent.length > 0) refuse(`${dir} lacks these controllers: ${absent.join(', ')}. Run inside test/rigs/guest.js.`);
  writeFileSync(join(dir, 'cgroup.subtree_control'), wanted.map((name) => `+${name}`).join(' '));
}

/** The child dies with us, even when we are killed outright. */
function start(command, env) {
  return spawn('setpriv', ['--pdeathsig', 'KILL', ...command], { stdio: 'inherit', env: { ...process.env, ...env } });
}

function onStop(listener) {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, listener);
}

async function statusOf(child) {
  const [code] = await once(child, 'exit');
  return code ?? 130;
}

function rerunInScope() {
  const scope = [
    'systemd-run',
    '--scope',
    '--quiet',
    '--collect',
    '--description=cotenant sandbox',
    '-p',
    'Delegate=yes',
  ];
  // The arguments travel in the environment, since newer versions of systemd-run expand `$` in a command line.
  const child = start([...scope, process.execPath, process.argv[1]], { SANDBOX_IN_SCOPE: JSON.stringify(args) });
  onStop((signal) => child.kill(signal));
  return statusOf(child);
}

async function runNode(own, command, memoryBytes) {
  for (const { dir } of own) await sweep(dir);
  const dirs = own.map(({ dir }) => join(dir, PREFIX + process.pid));
  let child;
  // Before the first cgroup is made, so that a signal cannot leave one behind.
  onStop(() => child?.kill('SIGKILL'));
  try {
    for (const [index, { dir }] of own.entries()) {
      mkdirSync(dirs[index]);
      size(dir, dirs[index], memoryBytes);
    }
    child = start(['sh', fileURLToPath(new URL('sandbox.sh', import.meta.url)), ...command], {
      SANDBOX_CGROUPS: dirs.join('\n'),
      SANDBOX_HIERARCHIES: own.map(({ controllers }) => controllers || 'unified').join(' '),
    });
    return await statusOf(child);
  } finally {
    for (const dir of dirs) await removeTree(dir);
  }
}

const args = process.env.SANDBOX_IN_SCOPE ? JSON.parse(process.env.SANDBOX_IN_SCOPE) : process.argv.slice(2);
const { values, positionals } = parseArgs({
  args,
  options: { layout: { type: 'string' }, memory: { type: 'string', default: String(6 * 2 ** 30) } },
  allowPositionals: true,
});
if (positionals.length === 0) refuse('usage: node test/rigs/sandbox.js [--layout v1] [--memory BYTES] -- COMMAND...');
if (process.getuid() !== 0) refuse('making cgroups and namespaces needs root.');

const own = ownCgroups().filter(({ controllers }) => controllers || values.layout !== 'v1');
if (own.length === 0) refuse('this machine has no cgroup v1 controllers. Run inside test/rigs/guest.js --layout v1.');
const pureV2 = own.every(({ controllers }) => !controllers);
if (pureV2 && needsScope(own[0].dir)) {
  process.exitCode = await rerunInScope();
} else {
  if (pureV2) delegate(own[0].dir);
  process.exitCode = await runNode(own, positionals, values.memory);
}

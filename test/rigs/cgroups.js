// Cgroups on the disposable node, made and read without any of the daemon's code.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { until } from './wait.js';

if (!existsSync('/run/cotenant-disposable-node')) throw new Error('this must run inside test/rigs/sandbox.js');

const ROOT = '/sys/fs/cgroup';
export const isV2 = existsSync(`${ROOT}/cgroup.controllers`);
const present = (names) => names.map((name) => join(ROOT, name)).filter(existsSync);
const TREES = isV2 ? [ROOT] : present(['unified', 'memory', 'blkio', 'cpuacct', 'cpu']);
export const layout = isV2 ? 'v2' : existsSync(`${ROOT}/unified`) ? 'hybrid' : 'v1';
export { isEmulated } from './emulation.js';
export const hasPsi = existsSync(`${ROOT}/${isV2 ? '' : 'unified/'}system.slice/cpu.pressure`);

export class Cgroup {
  constructor(path) {
    this.path = path;
  }

  /** Makes it, and its parents, in every hierarchy. */
  static make(path) {
    const parent = dirname(path);
    if (parent !== '/') {
      const above = Cgroup.make(parent);
      if (isV2) above.write('cgroup.subtree_control', '+cpu +memory +io');
    }
    for (const tree of TREES) mkdirSync(join(tree, path), { recursive: true });
    return new Cgroup(path);
  }

  static of(pid) {
    const lines = readFileSync(`/proc/${pid}/cgroup`, 'utf8');
    return new Cgroup((isV2 ? /^0::(.*)$/m : /^\d+:(?:[^:]*,)?cpu(?:,[^:]*)?:(.*)$/m).exec(lines)[1]);
  }

  file(name, controller = name.split('.')[0]) {
    const tree = name.endsWith('.pressure') ? 'unified' : controller === 'cgroup' ? 'cpu' : controller;
    return join(ROOT, isV2 ? '' : tree, this.path, name);
  }

  read(name) {
    return readFileSync(this.file(name), 'utf8').trim();
  }

  write(name, value) {
    writeFileSync(this.file(name), String(value));
  }

  get folders() {
    return TREES.map((tree) => join(tree, this.path));
  }

  get exists() {
    return TREES.some((tree) => existsSync(join(tree, this.path)));
  }

  get children() {
    const entries = readdirSync(dirname(this.file('cpu.stat')), { withFileTypes: true });
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => new Cgroup(join(this.path, name)));
  }

  get pids() {
    return this.read('cgroup.procs').split('\n').filter(Boolean).map(Number);
  }

  get threads() {
    const file = isV2 ? this.file('cgroup.threads') : this.file('tasks', 'cpu');
    return readFileSync(file, 'utf8').split('\n').filter(Boolean).map(Number);
  }

  /** Ends its own processes, all of which this node's tests started. */
  kill() {
    for (const pid of this.pids) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
  }

  /** An argv prefix that joins this cgroup before it execs the rest. */
  get enter() {
    const joins = TREES.map((tree) => `echo $$ >'${join(tree, this.path, 'cgroup.procs')}'`);
    return ['sh', '-ec', `${joins.join('; ')}; exec "$@"`, 'sh'];
  }

  admit(pid) {
    for (const folder of this.folders) writeFileSync(join(folder, 'cgroup.procs'), String(pid));
  }

  get quotaFile() {
    return this.file(isV2 ? 'cpu.max' : 'cpu.cfs_quota_us');
  }

  /** `[quota, period]`, with Infinity for no quota. */
  get bandwidth() {
    const texts = isV2
      ? this.read('cpu.max').split(' ')
      : [this.read('cpu.cfs_quota_us'), this.read('cpu.cfs_period_us')];
    return texts.map((text) => (Number(text) > 0 ? Number(text) : Infinity));
  }

  set bandwidth([quotaUs, periodUs]) {
    if (isV2) this.write('cpu.max', `${quotaUs === Infinity ? 'max' : quotaUs} ${periodUs}`);
    else {
      if (this.bandwidth[1] !== periodUs) this.write('cpu.cfs_period_us', periodUs);
      this.write('cpu.cfs_quota_us', quotaUs === Infinity ? -1 : quotaUs);
    }
  }

  get quotaCores() {
    const [quotaUs, periodUs] = this.bandwidth;
    return quotaUs / periodUs;
  }

  get isIdle() {
    return this.read('cpu.idle') === '1';
  }

  get weight() {
    return Number(this.read(isV2 ? 'cpu.weight' : 'cpu.shares'));
  }

  set weight(value) {
    this.write(isV2 ? 'cpu.weight' : 'cpu.shares', value);
  }

  get usualWeight() {
    return isV2 ? 100 : 1024;
  }

  get usageMs() {
    return isV2 ? /usage_usec (\d+)/.exec(this.read('cpu.stat'))[1] / 1e3 : this.read('cpuacct.usage') / 1e6;
  }

  get throttledPeriods() {
    return Number(/nr_throttled (\d+)/.exec(this.read('cpu.stat'))[1]);
  }

  /** Ends whatever is inside, all of which this node's own tests started. */
  async remove() {
    for (const tree of TREES) {
      const folder = join(tree, this.path);
      if (!existsSync(folder)) continue;
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isDirectory()) await new Cgroup(join(this.path, entry.name)).remove();
      }
      await until(`${folder} to be empty`, () => {
        if (!existsSync(folder)) return true;
        const pids = readFileSync(join(folder, 'cgroup.procs'), 'utf8').split('\n').filter(Boolean);
        for (const pid of pids) process.kill(Number(pid), 'SIGKILL');
        rmdirSync(folder);
        return true;
      });
    }
  }
}

let pods = 0;

/** A pod as kubelet's cgroupfs driver makes it. Loads go in `pod.container`. */
export function makePod(node = '', tier = 'besteffort') {
  const pod = Cgroup.make(`${node}/kubepods/${tier}/pod00000000-0000-4000-8000-${String(++pods).padStart(12, '0')}`);
  pod.container = Cgroup.make(`${pod.path}/${'c'.repeat(64)}`);
  return pod;
}

// The first container of an attempt is its ApplicationMaster.
let containers = 1;

/** A container's cgroup as LinuxContainerExecutor makes it. That program is not published in any jar. */
export function makeContainer(yarnPath = '/hadoop-yarn') {
  return Cgroup.make(`${yarnPath}/container_1700000000000_0001_01_${String(++containers).padStart(6, '0')}`);
}

// The last is the guest's own.
const KEPT = ['/system.slice', '/servers', '/quota'];

/** v1 has them in a hierarchy of their own, in which YARN makes nothing. */
export const cpusetFolder = (path) => join(ROOT, isV2 ? '' : 'cpuset', path);

/** As a runtime or an operator would. */
export function makeCpuset(path, cpus) {
  const folder = cpusetFolder(path);
  if (isV2) writeFileSync(join(dirname(folder), 'cgroup.subtree_control'), '+cpuset');
  mkdirSync(folder, { recursive: true });
  const copy = (name) => writeFileSync(join(folder, name), readFileSync(join(dirname(folder), name)));
  if (!isV2) for (const name of ['cpuset.cpus', 'cpuset.mems']) copy(name);
  if (cpus !== undefined) writeFileSync(join(folder, 'cpuset.cpus'), String(cpus));
  return folder;
}

/** What the kernel lets a process use. */
export const allowed = (pid, what = 'Cpus') =>
  RegExp(`${what}_allowed_list:\\s*(.*)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];

/** Where the sandbox's two CPUs are threads of one core, its own /sys is made to show them as two cores. */
export function separateCores() {
  for (const cpu of allowed('self').split(/[-,]/)) {
    const file = `/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`;
    if (readFileSync(file, 'utf8').trim() === cpu) continue;
    writeFileSync(`/run/siblings-${cpu}`, `${cpu}\n`);
    execFileSync('mount', ['--bind', `/run/siblings-${cpu}`, file]);
  }
}

function removeCpusets(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (!entry.isDirectory()) continue;
    removeCpusets(join(folder, entry.name));
    rmdirSync(join(folder, entry.name));
  }
}

/** Removes every cgroup but the one that the test runs in, and the one for servers that outlive a test. */
export async function clearNode() {
  for (const cgroup of new Cgroup('/').children) if (!KEPT.includes(cgroup.path)) await cgroup.remove();
  if (!isV2) await until('the cpusets to be empty', () => removeCpusets(cpusetFolder('/')) ?? true);
}

// One contender in one scenario, once.
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, clearNode, makePod } from '../../rigs/cgroups.js';
import { smallNode } from '../../rigs/memory.js';
import { until } from '../../rigs/wait.js';
import { nowMs, sum } from '../statistics.js';

export const CORES = 2;
const SANDBOX_MIB = 6144;
// An agent is running by then, but still loading code and making its first calls.
const SETTLE_MS = 700;

const isCut = ({ event, ...fields }) => {
  const unit = ['Cores', 'Bytes', 'BytesPerSecond'].find((name) => `to${name}` in fields);
  if (event !== 'limit_changed') return event === 'container_evicted';
  return (fields[`to${unit}`] ?? Infinity) < (fields[`from${unit}`] ?? Infinity);
};

export class Trial {
  #contender;
  #agent;
  #watched;

  constructor(stage, scenario, contender, isAlone) {
    Object.assign(this, { stage, scenario, isAlone, cluster: stage.cluster, nodeMib: scenario.nodeMib ?? SANDBOX_MIB });
    this.#contender = contender;
    const node = scenario.nodeMib
      ? smallNode(scenario.nodeMib)
      : { pod: makePod('', scenario.tier), yarn: Cgroup.make('/hadoop-yarn') };
    [this.pod, this.yarn] = [node.pod, node.yarn];
    stage.admitTo(this.yarn);
  }

  get living() {
    return this.yarn.children.filter(({ pids }) => pids.length > 0);
  }

  get hasDiskCap() {
    return this.#contender.hasDiskCap ?? false;
  }

  /** How many of these containers the contender would have let the ResourceManager place. */
  admitted(count, mib) {
    return Math.min(count, Math.floor((this.#contender.admitsMib?.(this.scenario) ?? Infinity) / mib));
  }

  /** Real containers that run `command` in bash, unless the pod is to be alone. */
  async launch(count, command, isUp = () => true) {
    if (this.isAlone) return;
    this.stage.request(count, command);
    await until('the containers', () => this.living.length === count && isUp());
  }

  async startAgent() {
    this.#agent = await this.#contender.start(this);
    await sleep(SETTLE_MS);
  }

  /** Notes when the pod's need, or YARN's load, began. */
  disturb(atMs = nowMs()) {
    this.disturbedAt = Math.floor(Date.now() - nowMs() + atMs);
  }

  /** Takes what YARN does during `action`. `progressOf` is a container's work so far, by default in CPU seconds. */
  async watch(action, progressOf = (container) => container.usageMs / 1e3) {
    const read = () => new Map(this.yarn.children.map((one) => [one.path, progressOf(one)]));
    const pods = new Cgroup(this.pod.path.replace(/\/besteffort.*/, ''));
    const before = {
      atMs: nowMs(),
      progress: read(),
      living: this.living.map(({ path }) => path),
      busyMs: pods.usageMs + this.yarn.usageMs,
      yarnMs: this.yarn.usageMs,
      finished: this.stage.job.finished.length,
    };
    const result = await (this.scenario.needsCluster ? action() : this.stage.aside(action));
    const [spanMs, after, living] = [nowMs() - before.atMs, read(), this.living.map(({ path }) => path)];
    const busy = (pods.usageMs + this.yarn.usageMs - before.busyMs) / spanMs / CORES;
    const hasRun = ([path]) => before.living.includes(path) || !before.progress.has(path);
    const rates = [...after].filter(hasRun).map(([path, done]) => ({
      cgroup: new Cgroup(path),
      rate: ((done - (before.progress.get(path) ?? 0)) * 1e3) / spanMs,
      hasEnded: !living.includes(path),
    }));
    // The daemon removes the cgroups that ended containers leave, and their work is then only in the parent's count.
    const yarnCores = (this.yarn.usageMs - before.yarnMs) / spanMs;
    const removedCores = this.scenario.hasFiniteTasks ? yarnCores - sum(rates.map(({ rate }) => rate)) : 0;
    const removed = this.#lostSince(before).filter((path) => !after.has(path));
    if (removed.length > 0 && this.scenario.hasFiniteTasks)
      throw new Error(`${removed[0]} failed, and was removed before its work could be taken from YARN's`);
    this.#watched = { rates, busy, removedCores, removedLost: removed.length };
    return result;
  }

  /** The paths of the containers that count as lost if they have ended. */
  #lostSince(before) {
    if (!this.scenario.hasFiniteTasks) return before.living;
    const failed = this.stage.job.finished.slice(before.finished).filter(({ exitStatus }) => exitStatus !== 0);
    return failed.map(({ id }) => `${this.yarn.path}/${id}`);
  }

  /** A container that is killed has worked for nothing. */
  async tally() {
    const { rates, busy, removedCores, removedLost } = this.#watched;
    const rmCalls = (await this.#agent.rmCalls?.()) ?? 0;
    const cut = this.#agent.logs.find((line) => isCut(line) && Date.parse(line.time) >= this.disturbedAt);
    const lost = [];
    for (const one of rates.filter(({ hasEnded }) => hasEnded)) {
      if (!(await this.#hasSucceeded(one.cgroup))) lost.push(one);
    }
    return {
      work: removedCores + sum(rates.filter((one) => !lost.includes(one)).map(({ rate }) => rate)),
      evictions: lost.length + removedLost,
      lostCpuSeconds: sum(lost.map(({ cgroup }) => cgroup.usageMs / 1e3)),
      reactionMs: cut ? Date.parse(cut.time) - this.disturbedAt : null,
      rmCalls,
      busy,
    };
  }

  /** `keepsYarn` leaves its containers running, with its cgroup's settings as they first were. */
  async end(keepsYarn) {
    await this.#agent?.stop();
    const { yarn, stage } = this;
    yarn.bandwidth = [Infinity, 100_000];
    yarn.write('cpu.idle', 0);
    yarn.weight = yarn.usualWeight;
    if (keepsYarn) return this.pod.remove();
    stage.turnAway();
    await until('the containers to end', () => {
      for (const container of yarn.children) container.kill();
      return stage.outstanding === 0;
    });
    await clearNode();
  }

  async #hasSucceeded({ path }) {
    if (!this.scenario.hasFiniteTasks) return false;
    const record = () => this.stage.job.finished.find(({ id }) => id === basename(path));
    return (await until(`the end of ${path}`, record)).exitStatus === 0;
  }
}

/** A command that runs all of these, and ends with the first of them. */
export const together = (...commands) => `${commands.join(' & ')} & wait -n; kill $(jobs -p); exit 1`;

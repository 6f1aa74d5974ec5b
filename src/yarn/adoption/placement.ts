import { chownSync, readdirSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cgroupOf, isMember } from '../../cgroup/membership.js';
import { move, removeIfEmpty, removeTree } from '../../cgroup/moves.js';
import { fileOf, homeOf, inodeOf, membersOf, processesIn } from '../../cgroup/tree.js';
import { isAlive, type ProcessStat } from '../../kernel/processes.js';
import { unlessGone } from '../../model/errors.js';
import type { Hierarchies, Hierarchy } from '../../model/topology.js';
import { killAll } from '../containers/killer.js';
import { ADOPTED_HIERARCHIES, type AdoptedContainer, type AdoptedHierarchy, type CreatedCgroup } from './model.js';

const MAX_PASSES = 20;

interface Tree {
  name: AdoptedHierarchy;
  hierarchy: Hierarchy;
}

/** Makes and removes the cgroups of adopted containers, and moves processes in and out. */
export class Placement {
  /** Each mounted hierarchy once, under the last name that it has. */
  private readonly trees: Tree[];

  constructor(private readonly hierarchies: Hierarchies) {
    const all = ADOPTED_HIERARCHIES.flatMap((name) => {
      const hierarchy = hierarchies[name];
      return hierarchy ? { name, hierarchy } : [];
    });
    this.trees = all.filter(
      (tree) => all.findLast((other) => other.hierarchy.mountPoint === tree.hierarchy.mountPoint) === tree,
    );
  }

  /** Where a process is now, in the hierarchies that lack the container's cgroup and have a place for it. */
  originsOf(pid: number, path: string): AdoptedContainer['origins'] {
    const lacking = this.treesWithPlaceFor(path).filter(({ hierarchy }) => inodeOf(hierarchy, path) === undefined);
    const origins = lacking.flatMap(({ name, hierarchy }) => {
      const origin = cgroupOf(pid, hierarchy);
      return origin === undefined ? [] : [[name, homeOf(origin)]];
    });
    return Object.fromEntries(origins);
  }

  /** The processes that are in the container's CPU cgroup, but not in that of every other hierarchy. */
  partlyPlacedIn(path: string, pids: number[]): number[] {
    const placed = this.treesWithPlaceFor(path).map(({ hierarchy }) => new Set(processesIn(hierarchy, path)));
    return pids.filter((pid) => placed.some((members) => !members.has(pid)));
  }

  /** The container's hierarchies that lack `path`. */
  lacking(container: AdoptedContainer, path: string): AdoptedHierarchy[] {
    return this.treesOf(container).flatMap(({ name, hierarchy }) =>
      inodeOf(hierarchy, path) === undefined ? name : [],
    );
  }

  async makeCgroups(container: AdoptedContainer): Promise<void> {
    for (const { hierarchy } of this.treesOf(container))
      await mkdir(fileOf(hierarchy, container.path), { recursive: true });
  }

  /** In every hierarchy that has the cgroup, the NodeManager's included: systemd may have pulled processes out of those. */
  async moveInto(path: string, processes: ProcessStat[]): Promise<void> {
    const trees = this.trees.filter(({ hierarchy }) => inodeOf(hierarchy, path) !== undefined);
    for (const process of processes) {
      for (const { hierarchy } of trees) {
        // No move takes a pidfd, so check just before each that the pid has not been reused.
        if (!isMember(process.pid, hierarchy, path) && isAlive(process)) await move(hierarchy, path, process.pid);
      }
    }
  }

  /** Returns whether the cgroups that the daemon made for the container are gone. */
  async removeIfFinished(container: AdoptedContainer): Promise<boolean> {
    const trees = this.treesOf(container).toReversed();
    if (trees.some(({ hierarchy }) => membersOf(hierarchy, container.path, 'processes').length > 0)) return false;
    for (const { hierarchy } of trees) if (!(await removeTree(hierarchy, container.path))) return false;
    return true;
  }

  /**
   * Whether the container runtime or systemd would have ended these processes, had they not been adopted. A unit whose
   * stop spares its other processes spares the launcher too, which keeps the unit's cgroup in being.
   */
  hasLostItsOwner({ podCgroup, unit }: AdoptedContainer): boolean {
    const { cpu, unified } = this.hierarchies;
    if (podCgroup) return inodeOf(cpu, podCgroup.path) !== podCgroup.inode;
    return Boolean(unit && unified && inodeOf(unified, unit.path) !== unit.inode && !isAlive(unit.launcher));
  }

  kill(container: AdoptedContainer): number[] {
    const [tree] = this.treesOf(container);
    return tree ? killAll(tree.hierarchy, container.path) : [];
  }

  /**
   * Moves the processes back, and repeats, since they may be forking. Where their old cgroup has gone they stay, because
   * in the root cgroup each thread would weigh as much as a whole slice. Returns whether all went back.
   */
  async release(container: AdoptedContainer): Promise<boolean> {
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const isOwnerless = this.hasLostItsOwner(container);
      if (isOwnerless) this.kill(container);
      let isDone = true;
      let hasStayed = false;
      for (const { name, hierarchy } of this.treesOf(container)) {
        const origin = container.origins[name];
        const hasHome = origin !== undefined && inodeOf(hierarchy, origin) !== undefined;
        for (const pid of hasHome ? processesIn(hierarchy, container.path) : []) {
          if (origin && isMember(pid, hierarchy, container.path)) await move(hierarchy, origin, pid);
        }
        if (await removeTree(hierarchy, container.path)) continue;
        if (hasHome || isOwnerless) isDone = false;
        else hasStayed = true;
      }
      if (isDone) return !hasStayed;
      await sleep(10 * pass);
    }
    throw new Error(`${container.path} still holds processes`);
  }

  /** One that others have come to use is theirs. */
  async removeCreated({ hierarchy: name, path }: CreatedCgroup): Promise<void> {
    const hierarchy = this.hierarchies[name];
    if (hierarchy) await removeIfEmpty(hierarchy, path);
  }

  /** The directory and its files, but nothing in the cgroups beneath it. */
  setOwner({ hierarchy: name, path }: CreatedCgroup, uid: number): void {
    const hierarchy = this.hierarchies[name];
    if (!hierarchy) return;
    unlessGone(() => {
      const files = readdirSync(fileOf(hierarchy, path), { withFileTypes: true }).filter((entry) => entry.isFile());
      for (const file of ['', ...files.map(({ name }) => name)]) chownSync(fileOf(hierarchy, path, file), uid, -1);
    });
  }

  private treesWithPlaceFor(containerPath: string): Tree[] {
    return this.trees.filter(({ hierarchy }) => inodeOf(hierarchy, dirname(dirname(containerPath))) !== undefined);
  }

  private treesOf({ origins }: AdoptedContainer): Tree[] {
    return this.trees.filter(({ name }) => origins[name] !== undefined);
  }
}

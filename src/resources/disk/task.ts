import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { cgroupOf } from '../../cgroup/membership.js';
import { homeOf } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import { Restore } from '../../journal/restore.js';
import type { Service, ServiceName } from '../../model/hadoop.js';
import type { Journal } from '../../model/interfaces/journal.js';
import type { NodeBasics, Task, TaskNode } from '../../model/interfaces/task.js';
import type { Hierarchies } from '../../model/topology.js';
import { monotonicMs } from '../../model/units.js';
import { type ChildCgroupJournal, keepChildren, makeChild, moveToChild } from './child-cgroups.js';
import type { Disk, DiskFacts, DiskStatus, Mechanism } from './model.js';
import { IDLE_CLASS_SECTION, type IdleClassJournal } from './priority/idle-class.js';
import {
  IO_COST_SECTION,
  type IoCostJournal,
  keepIoCost,
  lowerWeight,
  readIoCost,
  restoreWeight,
} from './priority/io-cost.js';
import { IdleClassKeeper } from './priority/keeper.js';
import { mechanismOf, namedDrives } from './priority/mechanism.js';
import { readDisks, SYS_BLOCK } from './sensors/devices.js';
import { isGoverned, ownCgroupOf } from './services.js';

// A scheduler seldom changes. A device that comes or goes is seen at the next round.
const READ_DISKS_MS = 60_000;
const AGAIN_MS = 200;

interface Inputs extends NodeBasics {
  /** Each list of them starts a round, which so needs no wake-up of its own. */
  containers: object;
  services: Service[];
  control: { disk: DiskStatus } | undefined;
  diskFacts: DiskFacts | undefined;
}

interface Parts {
  config: Config;
  hierarchies: Hierarchies;
  journal: Journal<IdleClassJournal & IoCostJournal & ChildCgroupJournal>;
}

const causesIn = ({ control }: Inputs): string[] =>
  control?.disk.devices.flatMap(({ causes }) => causes.map(({ source }) => source)) ?? [];

/** Keeps YARN's I/O priority, and tells the control thread of the disks and the services. */
export class DiskTask implements Task<Inputs> {
  readonly part = 'disk';
  readonly wakesOn = ['action', 'containers', 'services', 'topology'] as const;
  private readonly idleClass: IdleClassKeeper;
  private known: { listing: string; atMs: number; disks: Disk[] } | undefined;
  private inForce = new Set<Mechanism>();
  /** A service is moved to a cgroup of its own only once it has slowed a pod. */
  private readonly blamed = new Set<ServiceName>();

  constructor(
    private readonly node: TaskNode<Inputs, Pick<Inputs, 'diskFacts'>>,
    private readonly parts: Parts,
  ) {
    this.idleClass = new IdleClassKeeper(parts.hierarchies.cpu, parts.journal);
  }

  notice(before: Inputs, now: Inputs): void {
    if (before.control === now.control) return;
    const isRaised = ({ control }: Inputs): boolean => control?.disk.isRaised ?? false;
    if (isRaised(before) !== isRaised(now) || String(causesIn(before)) !== String(causesIn(now))) this.node.wake();
  }

  async run(): Promise<number> {
    const { action } = this.node.state;
    const disks = this.parts.config.disk.protect ? this.disks() : [];
    // The control thread must not wait for the journal.
    if (!this.node.state.diskFacts) this.publish(disks);
    try {
      if (action === 'watch') return Number.POSITIVE_INFINITY;
      await this.placeServices(action === 'keep');
      const isLow = action === 'keep' && this.parts.config.disk.prevent && disks.length > 0;
      const isUnsettled = isLow ? await this.keepPriority(disks) : await this.releasePriority();
      return isUnsettled ? AGAIN_MS : Number.POSITIVE_INFINITY;
    } finally {
      this.publish(disks);
    }
  }

  private disks(): Disk[] {
    const listing = String(readdirSync(SYS_BLOCK));
    const atMs = monotonicMs();
    if (listing !== this.known?.listing || atMs - this.known.atMs >= READ_DISKS_MS)
      this.known = { listing, atMs, disks: readDisks() };
    return this.known.disks;
  }

  private publish(disks: Disk[]): void {
    const {
      config,
      hierarchies: { blkio },
    } = this.parts;
    const ioCost = this.inForce.has('io.weight') ? (readIoCost(blkio) ?? []) : [];
    const diskFacts = {
      disks: disks.map((disk) => {
        const mechanism = mechanismOf(disk, ioCost);
        return { ...disk, mechanism: this.inForce.has(mechanism) ? mechanism : 'none' };
      }),
      services: this.node.state.services.map((service) => ({
        ...service,
        isGoverned: isGoverned(config, service.name),
        cgroup: blkio && ownCgroupOf(blkio, service),
      })),
    };
    if (!isDeepStrictEqual(diskFacts, this.node.state.diskFacts)) this.node.publish({ diskFacts });
  }

  private async placeServices(acts: boolean): Promise<void> {
    const { config, hierarchies, journal } = this.parts;
    const { blkio } = hierarchies;
    if (blkio?.version !== 1) return;
    const { state } = this.node;
    const kept: string[] = [];
    for (const { name, pid } of state.services.filter((service) => acts && isGoverned(config, service.name))) {
      if (causesIn(state).includes(name)) this.blamed.add(name);
      const present = this.blamed.has(name) ? cgroupOf(pid, blkio) : undefined;
      if (present === undefined) continue;
      const path = join(homeOf(present), `cotenant-${name}`);
      kept.push(path);
      if (present === path) continue;
      await makeChild(blkio, journal, { controller: 'blkio', path });
      await moveToChild(blkio, path, [pid]);
    }
    await keepChildren(hierarchies, journal, 'blkio', kept);
  }

  /** Returns whether some thread may have been missed. */
  private async keepPriority(disks: Disk[]): Promise<boolean> {
    const {
      config,
      hierarchies: { blkio },
      journal,
    } = this.parts;
    const { topology, services, control } = this.node.state;
    const yarnPath = topology.yarn?.path;
    const isRaised = control?.disk.isRaised ?? false;
    const usesClass = disks.some(({ honoursIdleClass }) => honoursIdleClass);
    const governed = services.filter(({ name }) => isGoverned(config, name));
    const isUnsettled =
      usesClass && !isRaised ? await this.idleClass.lower(yarnPath, governed) : await this.idleClass.raise();
    if (usesClass) this.inForce.add('idle class');

    const named = namedDrives(disks, config.disk);
    if (named.ids.length > 0 && !readIoCost(blkio))
      throw new Error('disk.ioCost needs cgroup v2 and a kernel with io.cost');
    if (blkio?.version === 2) {
      await keepIoCost(blkio, journal, named.ids);
      const { ioWeight } = journal.contents;
      const usesWeight = yarnPath !== undefined && Boolean(readIoCost(blkio)?.length);
      if (ioWeight && (isRaised || !usesWeight)) restoreWeight(blkio, ioWeight);
      if (!usesWeight) this.inForce.delete('io.weight');
      else if (!isRaised && (await lowerWeight(blkio, journal, yarnPath))) this.inForce.add('io.weight');
    }
    if (named.unknown.length > 0)
      throw new Error(`disk.ioCost names ${named.unknown.join(', ')}, which this node does not have`);
    return isUnsettled ?? false;
  }

  private async releasePriority(): Promise<boolean> {
    const { hierarchies, journal } = this.parts;
    this.inForce.clear();
    await this.idleClass.raise();
    const restore = new Restore(hierarchies, journal);
    for (const section of [IDLE_CLASS_SECTION, IO_COST_SECTION]) await section.undo(restore);
    if (restore.failed.length > 0) throw new Error(`could not restore ${restore.failed[0]}`);
    return false;
  }
}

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
import { type ChildCgroupJournal, keepChildren, makeChildren, moveToChild } from './child-cgroups.js';
import type { Disk, DiskFacts, DiskStatus, Mechanism } from './model.js';
import { IDLE_CLASS_SECTION, type IdleClassJournal } from './priority/idle-class.js';
import { IO_COST_SECTION, type IoCostJournal, keepIoCost, readIoCost } from './priority/io-cost.js';
import { IdleClassKeeper } from './priority/keeper.js';
import { mechanismOf, namedDrives } from './priority/mechanism.js';
import { keepWeights, WEIGHT_SECTION, type WeightJournal, weightOf } from './priority/weights.js';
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
  journal: Journal<IdleClassJournal & IoCostJournal & WeightJournal & ChildCgroupJournal>;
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
    const keyOf = (state: Inputs): string =>
      String([state.control?.disk.isRaised, state.control?.disk.disabledReason, causesIn(state)]);
    if (keyOf(before) !== keyOf(now)) this.node.wake();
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
    const { services } = this.node.state;
    const mechanisms = this.inForce.size > 0 ? this.mechanismsOf(disks) : [];
    const diskFacts = {
      disks: disks.map((disk, at) => {
        const mechanism = mechanisms[at] ?? 'none';
        return { ...disk, mechanism: this.inForce.has(mechanism) ? mechanism : 'none' };
      }),
      services: services.map((service) => ({
        ...service,
        isGoverned: isGoverned(config, service.name),
        cgroup: blkio && ownCgroupOf(blkio, service, services),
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
      await makeChildren(blkio, journal, 'blkio', [path]);
      await moveToChild(blkio, path, [pid]);
    }
    await keepChildren(hierarchies, journal, 'blkio', kept);
  }

  private mechanismsOf(disks: Disk[]): Mechanism[] {
    const { blkio } = this.parts.hierarchies;
    const { yarnPath } = this.node.state.topology;
    const ioCost = readIoCost(blkio) ?? [];
    return disks.map((disk) =>
      mechanismOf(disk, ioCost, (file) => blkio !== undefined && weightOf(blkio, yarnPath, file) !== undefined),
    );
  }

  /** Returns whether some thread may have been missed. */
  private async keepPriority(disks: Disk[]): Promise<boolean> {
    const {
      config,
      hierarchies: { blkio },
      journal,
    } = this.parts;
    const named = namedDrives(disks, config.disk);
    const hasIoCost = readIoCost(blkio) !== undefined;
    if (blkio && hasIoCost) await keepIoCost(blkio, journal, named.ids);

    const { topology, services, control } = this.node.state;
    const yarnPath = topology.yarn?.path;
    // Only the control thread can keep the floor under a low priority.
    const mechanisms = new Set(yarnPath && control?.disk.disabledReason === null ? this.mechanismsOf(disks) : []);
    const low = control?.disk.isRaised ? [] : [...mechanisms];
    const governed = services.filter(({ name }) => isGoverned(config, name));
    if (blkio)
      await keepWeights(
        blkio,
        journal,
        yarnPath,
        low.filter((one) => one !== 'idle class' && one !== 'none'),
      );
    const isUnsettled = low.includes('idle class')
      ? await this.idleClass.lower(yarnPath, governed)
      : await this.idleClass.raise();
    this.inForce = mechanisms;

    if (named.ids.length > 0 && !hasIoCost) throw new Error('disk.ioCost needs cgroup v2 and a kernel with io.cost');
    if (named.unknown.length > 0)
      throw new Error(`disk.ioCost names ${named.unknown.join(', ')}, which this node does not have`);
    return isUnsettled ?? false;
  }

  private async releasePriority(): Promise<boolean> {
    const { hierarchies, journal } = this.parts;
    this.inForce.clear();
    await this.idleClass.raise();
    const restore = new Restore(hierarchies, journal);
    for (const section of [IDLE_CLASS_SECTION, WEIGHT_SECTION, IO_COST_SECTION]) await section.undo(restore);
    if (restore.failed.length > 0) throw new Error(`could not restore ${restore.failed[0]}`);
    return false;
  }
}

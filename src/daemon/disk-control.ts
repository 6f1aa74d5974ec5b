import type { DiskEvent, DiskOriginals, DiskSettings, DiskStatus } from '../model/disk.js';
import type { Hierarchies, Topology } from '../model/topology.js';

export interface DiskHooks {
  emit(event: DiskEvent): void;
  journal(originals: DiskOriginals[]): void;
}

export class DiskControl {
  readonly paceMs: number = 500;

  constructor(
    readonly hierarchies: Hierarchies,
    readonly settings: DiskSettings,
    readonly hooks: DiskHooks,
  ) {}

  get status(): DiskStatus {
    return { idleReason: 'it has no sensor', devices: [], pressureSeconds: 0 };
  }

  follow(_topology: Topology): void {}

  confirm(_journalled: DiskOriginals[]): void {}

  tick(_atMs: number, _acts: boolean): void {}

  close(): void {}
}

import { freemem, totalmem } from 'node:os';
import { currentLoad } from 'systeminformation/cpu-current-load';
import type { HostLoad } from '../model/status.js';

/** The whole machine, whatever part of it the node is. systeminformation's `mem` would cost 7 MiB and run a shell. */
export async function readHostLoad(): Promise<HostLoad> {
  const load = await currentLoad();
  return { cpuBusy: load.currentLoad / 100, memoryTotalBytes: totalmem(), memoryAvailableBytes: freemem() };
}

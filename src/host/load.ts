import { readFileSync } from 'node:fs';
import { freemem, totalmem } from 'node:os';
import type { Task, TaskNode } from '../model/interfaces/task.js';

const PERIOD_MS = 15_000;

/** The whole machine, whatever part of it the node is. */
export interface HostLoad {
  cpuBusy: number;
  memoryTotalBytes: number;
  memoryAvailableBytes: number;
}

export interface CpuTicks {
  busy: number;
  all: number;
}

/** The first line of /proc/stat. Its last two fields, the guests' time, are in the first two as well. */
export function parseCpuTicks(text: string): CpuTicks | undefined {
  const fields = /^cpu +((?:\d{1,20} ){7}\d{1,20})/.exec(text)?.[1]?.split(' ').map(Number);
  if (!fields) return undefined;
  const [, , , idle = 0, iowait = 0] = fields;
  const all = fields.reduce((sum, ticks) => sum + ticks);
  return { busy: all - idle - iowait, all };
}

/** systeminformation's `currentLoad` calls `os.cpus()`, which reads each CPU's frequency, and can block for seconds. */
export function hostLoadTask(node: TaskNode<object, { host: HostLoad | null }>): Task<object> {
  let last: CpuTicks = { busy: 0, all: 0 };
  return {
    part: 'daemon',
    run() {
      const now = parseCpuTicks(readFileSync('/proc/stat', 'utf8'));
      if (!now) throw new Error('/proc/stat has no line for all CPUs');
      const cpuBusy = Math.min(1, Math.max(0, now.busy - last.busy) / Math.max(1, now.all - last.all));
      last = now;
      node.publish({ host: { cpuBusy, memoryTotalBytes: totalmem(), memoryAvailableBytes: freemem() } });
      return PERIOD_MS;
    },
  };
}

import { currentLoad } from 'systeminformation/cpu-current-load';
import { mem } from 'systeminformation/mem';
import type { HostLoad } from '../model/status.js';

// Some of systeminformation's calls run programs, which a root process must not find on an inherited PATH.
process.env.PATH = '/usr/sbin:/usr/bin:/sbin:/bin';

/** The whole machine, whatever part of it the node is. */
export async function readHostLoad(): Promise<HostLoad> {
  const [load, memory] = await Promise.all([currentLoad(), mem()]);
  return { cpuBusy: load.currentLoad / 100, memoryTotalBytes: memory.total, memoryAvailableBytes: memory.available };
}

/** Runs shells, so it is for `check` and not for the daemon. */
export async function describeHost(): Promise<string> {
  const [{ osInfo }, { cpu }] = await Promise.all([
    import('systeminformation/os-info'),
    import('systeminformation/cpu'),
  ]);
  const [os, processor, memory] = await Promise.all([osInfo(), cpu(), mem()]);
  const gibibytes = (memory.total / 2 ** 30).toFixed(1);
  return `${os.distro} ${os.release}, Linux ${os.kernel}, ${processor.cores} CPUs, ${gibibytes} GiB, Node ${process.versions.node}`;
}

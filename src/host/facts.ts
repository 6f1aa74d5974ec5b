import { totalmem } from 'node:os';
import { GIB } from '../model/units.js';

/** Runs shells, so it is for `check` and not for the daemon. */
export async function describeHost(): Promise<string> {
  // A root process must not find programs on an inherited PATH.
  process.env.PATH = '/usr/sbin:/usr/bin:/sbin:/bin';
  const [{ osInfo }, { cpu }] = await Promise.all([
    import('systeminformation/os-info'),
    import('systeminformation/cpu'),
  ]);
  const [os, processor] = await Promise.all([osInfo(), cpu()]);
  const gibibytes = (totalmem() / GIB).toFixed(1);
  return `${os.distro} ${os.release}, Linux ${os.kernel}, ${processor.cores} CPUs, ${gibibytes} GiB, Node ${process.versions.node}`;
}

import { closeSync, existsSync, readFileSync } from 'node:fs';
import { type Outcome, ok, warn } from '../model/interfaces/finding.js';
import { BTF_FILE, system } from './addon.js';

interface Feature {
  name: string;
  /** Throws, or returns false, where the kernel lacks it or a filter forbids it. */
  probe(): unknown;
  loss: string;
  needs: string;
}

const UNFILTERED = 'and a system-call filter that allows it';
const FEATURES: Feature[] = [
  {
    name: 'BTF',
    probe: () => existsSync(BTF_FILE),
    loss: 'there is no eBPF sensor, and a job’s forks are followed only by their parents and sessions',
    needs: 'a kernel built with CONFIG_DEBUG_INFO_BTF',
  },
  {
    name: 'PSI',
    probe: () => readFileSync('/proc/pressure/cpu', 'utf8').startsWith('some '),
    loss: 'a pod’s stalls for memory and disk are not seen, and its harm is judged by its refaults and its I/O',
    needs: 'Linux 4.20, and on RHEL psi=1 on the kernel’s command line',
  },
  {
    name: 'MemAvailable',
    probe: () => /^MemAvailable:/m.test(readFileSync('/proc/meminfo', 'utf8')),
    loss: 'available memory is estimated from the free memory, the page cache and the slab',
    needs: 'Linux 3.14',
  },
  {
    name: 'pidfd_open',
    probe: () => closeSync(system().pidFdOpen(process.pid)),
    loss: 'kills go by pid, and a killed container’s memory comes back only as it exits',
    needs: `Linux 5.3, ${UNFILTERED}`,
  },
  {
    name: 'statx',
    probe: () => system().cachedFile('/'),
    loss: 'no container is blamed or evicted for filling a disk',
    needs: `Linux 4.11, ${UNFILTERED}`,
  },
];

function isPresent({ probe }: Feature): boolean {
  try {
    return probe() !== false;
  } catch {
    return false;
  }
}

/** What is lost for each feature that is missing. Those of cgroups are in the checks of their resources. */
export function checkKernel(): Outcome[] {
  const missing = FEATURES.filter((feature) => !isPresent(feature));
  if (missing.length === 0) return [ok(FEATURES.map(({ name }) => name).join(', '))];
  return missing.map(({ name, loss, needs }) => warn(`no ${name}, so ${loss}`, `it needs ${needs}`));
}

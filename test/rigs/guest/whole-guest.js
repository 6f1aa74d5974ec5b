// Makes the guest itself the disposable node. Import it first, and the rigs that need a node dynamically.
import { existsSync, writeFileSync } from 'node:fs';

if (!existsSync('/run/rig/guest-run.sh')) throw new Error('this must run inside test/rigs/guest.js');
writeFileSync('/run/cotenant-disposable-node', '');
const { Cgroup } = await import('../cgroups.js');
Cgroup.make('/system.slice').admit(process.pid);

// One real YARN cluster for all trials. Its containers enter cgroups as LinuxContainerExecutor would put them there.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Cgroup } from '../../rigs/cgroups.js';
import { startYarn } from '../../rigs/hadoop.js';

// Bash reads this before each container's command.
const ENTRY = join(tmpdir(), 'enter-cgroup.sh');

export class Stage {
  requested = 0;
  isWarm = false;
  servers = Cgroup.make('/servers');

  static async start(more = {}) {
    const stage = new Stage();
    const properties = {
      'yarn.nodemanager.admin-env': `BASH_ENV=${ENTRY}`,
      'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': 500,
      ...more,
    };
    stage.servers.admit(process.pid);
    stage.cluster = await startYarn({ properties });
    stage.job = await stage.cluster.submit();
    new Cgroup('/system.slice').admit(process.pid);
    return stage;
  }

  /** `lines` are run next, in each container's shell. */
  admitTo(yarn, lines = []) {
    const { folders } = new Cgroup(`${yarn.path}/$CONTAINER_ID`);
    const joins = folders.map((folder) => `mkdir -p "${folder}" && echo $$ >"${folder}/cgroup.procs"`);
    writeFileSync(ENTRY, ['unset BASH_ENV', ...joins, ...lines, ''].join('\n'));
  }

  /** A request cannot be taken back, so those that are still waiting run and end at once. */
  turnAway() {
    writeFileSync(ENTRY, 'exit 0\n');
  }

  request(count, command) {
    this.requested += count;
    this.job.request({ command, count, memoryMb: 1024 });
  }

  get outstanding() {
    return this.requested - this.job.finished.length;
  }

  /** The RM and the master would be on other machines, so they keep out of the pod's way where they can be spared. */
  async aside(action) {
    this.servers.write('cpu.idle', 1);
    return action().finally(() => this.servers.write('cpu.idle', 0));
  }

  async stop() {
    await this.cluster.stop();
    await this.servers.remove();
  }
}

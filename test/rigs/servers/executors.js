// The ways in which clusters run their containers, as properties for startYarn.
import { execFileSync } from 'node:child_process';
import { readFileSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { compile } from '../loads.js';
import { until } from '../wait.js';

const LINUX = 'yarn.nodemanager.linux-container-executor';
let standIn;

export function linuxExecutor() {
  if (!standIn) {
    const program = compile('hadoop/container-executor.c');
    standIn = join(dirname(program), 'container-executor');
    renameSync(program, standIn);
  }
  return {
    'yarn.nodemanager.container-executor.class': 'org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor',
    [`${LINUX}.path`]: standIn,
  };
}

/** With cgroups for the cpu controller alone. */
export const cpuHandler = (hierarchy, { isStrict = false } = {}) => ({
  ...linuxExecutor(),
  'yarn.nodemanager.resource.cpu.enabled': true,
  [`${LINUX}.cgroups.hierarchy`]: hierarchy,
  [`${LINUX}.cgroups.mount-path`]: '/sys/fs/cgroup',
  [`${LINUX}.cgroups.strict-resource-usage`]: isStrict,
});

export const cgroupsOf = (pid) => readFileSync(`/proc/${pid}/cgroup`, 'utf8');
export const isRunning = (command) =>
  execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' }).split('\n').includes(command);
export const pidOf = (command) => until(command, () => Number(execFileSync('pgrep', ['-xf', command])));

/** Resolves to the container's id, once the NodeManager has accepted it. */
export async function launch(job, command) {
  const index = job.started.length;
  job.request({ command });
  return (await until('the container', () => job.started[index])).id;
}

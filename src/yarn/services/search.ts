import { cgroupOf } from '../../cgroup/membership.js';
import type { Config } from '../../config/schema.js';
import { readStrings } from '../../kernel/process-memory.js';
import { listPids, readProc, readRealUid, readStat } from '../../kernel/processes.js';
import { SERVICES, type Service, type ServiceName } from '../../model/hadoop.js';
import { type Hierarchies, isWithin } from '../../model/topology.js';
import { MAIN_CLASS } from '../node-manager/process.js';
import { isOnHost, isSystemAccount, isUserNamed } from '../node-manager/trust.js';

const DATA_NODE = 'org.apache.hadoop.hdfs.server.datanode';
const MAIN_CLASSES: Record<ServiceName, string[]> = {
  NodeManager: [MAIN_CLASS],
  // With Kerberos and privileged ports, jsvc starts it.
  DataNode: [`${DATA_NODE}.DataNode`, `${DATA_NODE}.SecureDataNodeStarter`],
};
const PROGRAMS = ['java\n', 'jsvc\n'];

/** A person's look-alike is not Hadoop's, and nor is one that a job starts. */
async function isHadoops(pid: number, hierarchies: Hierarchies, config: Config, yarnPath: string): Promise<boolean> {
  const uid = readRealUid(pid);
  if (uid === undefined || !isOnHost(pid, hierarchies, config)) return false;
  if (isWithin(cgroupOf(pid, hierarchies.cpu) ?? '/', yarnPath)) return false;
  const variables = await readStrings(pid, 'environ');
  if (!variables || variables.some((variable) => variable.startsWith('CONTAINER_ID='))) return false;
  if (isSystemAccount(uid)) return true;
  for (const user of new Set([config.yarn.user, 'hdfs', 'hadoop'])) if (await isUserNamed(uid, user)) return true;
  return false;
}

/** The NodeManagers and DataNodes that run on the host itself. One in a pod is that pod's. */
export async function findServices(hierarchies: Hierarchies, config: Config, yarnPath: string): Promise<Service[]> {
  const services: Service[] = [];
  for (const pid of listPids().filter((one) => PROGRAMS.includes(readProc(one, 'comm') ?? ''))) {
    const args = await readStrings(pid, 'cmdline');
    const name = SERVICES.find((one) => MAIN_CLASSES[one].some((mainClass) => args?.includes(mainClass)));
    const stat = name && readStat(pid);
    // It may end meanwhile, or be one that the daemon may not look at.
    const isTaken = stat && (await isHadoops(pid, hierarchies, config, yarnPath).catch(() => false));
    if (name && stat && isTaken) services.push({ name, pid, startTime: stat.startTime });
  }
  return services;
}

import * as v from 'valibot';
import type { Allocation } from '../../model/containers.js';
import { codeOf } from '../../model/errors.js';
import type { Resources } from '../../model/hadoop.js';
import type { HadoopRest } from './rest.js';

const Info = v.object({
  nodeInfo: v.object({
    id: v.pipe(v.string(), v.maxLength(300), v.regex(/^[\w.:[\]-]+:\d+$/)),
    // It goes into the journal, which could not be read back with an infinite one.
    nmStartupTime: v.optional(v.pipe(v.number(), v.safeInteger()), 0),
  }),
});

const Listed = v.object({
  id: v.string(),
  state: v.string(),
  totalMemoryNeededMB: v.pipe(v.number(), v.safeInteger()),
  totalVCoresNeeded: v.optional(v.pipe(v.number(), v.safeInteger()), 1),
  executionType: v.optional(v.string()),
  user: v.fallback(v.optional(v.pipe(v.string(), v.maxLength(200))), undefined),
});
// Releases differ in how they write a list of one, or of none.
const Containers = v.object({
  containers: v.nullish(v.object({ container: v.nullish(v.union([v.array(Listed), Listed])) })),
});
const Flag = v.object({ property: v.object({ value: v.string() }) });
// Finished containers stay in the list for a while.
const ENDED = /^(DONE|KILLING|EXITED_|CONTAINER_)/;

export interface NodeIdentity {
  nodeId: string;
  /** A restart puts the node back to its configured size, which may be a new one. */
  startedAt: number;
}

/** The sizes in the same reply echo the last resize, so they are of no use. */
export async function identifyNode(nodeManager: HadoopRest): Promise<NodeIdentity> {
  const { nodeInfo } = await nodeManager.get('/ws/v1/node/info', Info);
  return { nodeId: nodeInfo.id, startedAt: nodeInfo.nmStartupTime };
}

/** Each call makes the NodeManager list log directories, so make few. */
async function readLiveContainers(nodeManager: HadoopRest): Promise<v.InferOutput<typeof Listed>[]> {
  const { containers } = await nodeManager.get('/ws/v1/node/containers', Containers);
  return [containers?.container ?? []].flat().filter(({ state }) => !ENDED.test(state));
}

export interface ListedContainers {
  all: string[];
  /** The others are still localizing or queued, and have no process. */
  running: string[];
}

export async function listContainerIds(nodeManager: HadoopRest): Promise<ListedContainers> {
  // An id becomes a part of a path.
  const live = (await readLiveContainers(nodeManager)).filter(({ id }) => /^container_\w{1,100}$/.test(id));
  return { all: live.map(({ id }) => id), running: live.flatMap(({ id, state }) => (state === 'RUNNING' ? id : [])) };
}

export async function listContainers(nodeManager: HadoopRest): Promise<Allocation[]> {
  return (await listWithUsers(nodeManager)).map(({ user: _, ...allocation }) => allocation);
}

export async function listWithUsers(nodeManager: HadoopRest): Promise<(Allocation & { user: string | undefined })[]> {
  return (await readLiveContainers(nodeManager)).map(
    ({ id, totalMemoryNeededMB: memoryMb, totalVCoresNeeded: vcores, executionType, user }) => ({
      id,
      user,
      memoryMb,
      vcores,
      isOpportunistic: executionType === 'OPPORTUNISTIC',
    }),
  );
}

export async function hasElasticMemory(nodeManager: HadoopRest): Promise<boolean> {
  const { property } = await nodeManager.get('/conf?name=yarn.nodemanager.elastic-memory-control.enabled', Flag);
  return property.value.trim().toLowerCase() === 'true';
}

/** Then it starts a container only if that fits in its vcores and memory, and kills opportunistic ones to make room. */
export async function queuesContainers(nodeManager: HadoopRest): Promise<boolean> {
  const read = async (name: string): Promise<string> =>
    (await nodeManager.get(`/conf?name=yarn.nodemanager.opportunistic-containers-${name}`, Flag)).property.value;
  if (Number(await read('max-queue-length')) > 0) return true;
  const policy = await read('queue-policy').catch((error: unknown) => {
    // Older releases have no such setting.
    if (codeOf(error) !== 'HTTP_404') throw error;
  });
  return policy?.trim() === 'BY_RESOURCES';
}

/** Under the default executor, jobs run as the NodeManager's own user. */
export async function hasLinuxExecutor(nodeManager: HadoopRest): Promise<boolean> {
  const { property } = await nodeManager.get('/conf?name=yarn.nodemanager.container-executor.class', Flag);
  return property.value.trim().endsWith('.LinuxContainerExecutor');
}

/** Where its containers spill and keep their shuffle's files. */
export const readLocalDirs = (nodeManager: HadoopRest): Promise<string[]> => readDirs(nodeManager, 'local-dirs');

export const readLogDirs = (nodeManager: HadoopRest): Promise<string[]> => readDirs(nodeManager, 'log-dirs');

/** The reply has its variables expanded. */
async function readDirs(nodeManager: HadoopRest, key: string): Promise<string[]> {
  const { property } = await nodeManager.get(`/conf?name=yarn.nodemanager.${key}`, Flag);
  const dirs = property.value.split(',').map((dir) => dir.trim().replace(/^file:(\/\/)?/, ''));
  return dirs.filter((dir) => dir.startsWith('/'));
}

/** Its own configuration never echoes a resize. It has no figure where the hardware is detected. */
export async function readConfiguredSize(nodeManager: HadoopRest): Promise<Partial<Resources>> {
  const read = async (key: keyof Resources, name: string): Promise<Partial<Resources>> => {
    const reply = await nodeManager.get(`/conf?name=yarn.nodemanager.resource.${name}`, Flag).catch(() => undefined);
    const value = Number(reply?.property.value);
    return Number.isInteger(value) && value > 0 ? { [key]: value } : {};
  };
  return { ...(await read('vcores', 'cpu-vcores')), ...(await read('memoryMb', 'memory-mb')) };
}

import * as v from 'valibot';
import { codeOf, messageOf } from '../model/errors.js';
import type { Resources } from '../model/plan.js';
import type { HadoopRest } from './rest.js';

const whole = v.pipe(v.number(), v.safeInteger());
const Info = v.object({ clusterInfo: v.object({ haState: v.optional(v.string(), 'ACTIVE') }) });
const Property = v.object({ property: v.object({ value: v.pipe(v.string(), v.trim(), v.transform(Number), whole) }) });
const Informations = v.object({
  resourceInformation: v.array(v.object({ name: v.string(), value: v.number() })),
});
const Node = v.object({
  node: v.object({
    state: v.string(),
    lastHealthUpdate: v.optional(v.number(), Number.POSITIVE_INFINITY),
    usedMemoryMB: whole,
    availMemoryMB: whole,
    usedVirtualCores: whole,
    availableVirtualCores: whole,
    totalResource: v.optional(
      v.object({ memory: whole, vCores: whole, resourceInformations: v.optional(v.unknown()) }),
    ),
  }),
});

export interface NodeReport {
  state: string;
  /** Not while it is being decommissioned, when the RM sets its size itself. */
  isResizable: boolean;
  /** By the NodeManager's clock. */
  healthReportedAt: number;
  total: Resources;
  used: Resources;
  /** Resources such as GPUs, which a resize over REST would set to zero. */
  customResources: string[];
}

export class ResourceManager {
  private constructor(private readonly rest: HadoopRest) {}

  /** Asks all at once, so that one that hangs does not hide the active one. */
  static async findActive(candidates: HadoopRest[]): Promise<ResourceManager> {
    const probe = async (rest: HadoopRest): Promise<ResourceManager> => {
      const { haState } = (await rest.get('/ws/v1/cluster/info', Info)).clusterInfo;
      if (haState !== 'ACTIVE') throw new Error(`${rest.baseUrl} is ${haState}`);
      return new ResourceManager(rest);
    };
    try {
      return await Promise.any(candidates.map(probe));
    } catch (error) {
      throw new Error(`no active ResourceManager: ${(error as AggregateError).errors.map(messageOf).join('; ')}`);
    }
  }

  get url(): string {
    return this.rest.baseUrl;
  }

  /** The scheduler's minimum allocation; undefined where the RM will not show its configuration. */
  async readMinimum(): Promise<Resources | undefined> {
    const read = async (unit: string): Promise<number> =>
      Math.max(
        1,
        (await this.rest.get(`/conf?name=yarn.scheduler.minimum-allocation-${unit}`, Property)).property.value,
      );
    try {
      return { vcores: await read('vcores'), memoryMb: await read('mb') };
    } catch (error) {
      if (/^(HTTP_4\d\d|UNEXPECTED_REPLY)$/.test(codeOf(error) ?? '')) return undefined;
      throw error;
    }
  }

  async readNode(nodeId: string): Promise<NodeReport> {
    const { node } = await this.rest.get(`/ws/v1/cluster/nodes/${nodeId}`, Node);
    const { totalResource } = node;
    const used = { vcores: node.usedVirtualCores, memoryMb: node.usedMemoryMB };
    const total = {
      vcores: totalResource?.vCores ?? used.vcores + node.availableVirtualCores,
      memoryMb: totalResource?.memory ?? used.memoryMb + node.availMemoryMB,
    };
    const listed = totalResource?.resourceInformations;
    const customResources = (v.is(Informations, listed) ? listed.resourceInformation : [])
      .filter(({ name, value }) => value > 0 && !['memory-mb', 'vcores'].includes(name))
      .map(({ name }) => name);
    const isResizable = ['RUNNING', 'UNHEALTHY'].includes(node.state);
    return { state: node.state, isResizable, healthReportedAt: node.lastHealthUpdate, total, used, customResources };
  }

  /** The RM reads a missing field as 0, and a timeout of 0 kills. Its 200 only means that the change is queued. */
  async resize(nodeId: string, { vcores, memoryMb }: Resources, timeoutMs: number): Promise<void> {
    if (![vcores, memoryMb].every((value) => Number.isInteger(value) && value > 0) || !Number.isInteger(timeoutMs)) {
      throw new Error(`refusing to resize to ${vcores} vcores and ${memoryMb} MB with timeout ${timeoutMs}`);
    }
    const body = { resource: { memory: memoryMb, vCores: vcores }, overCommitTimeout: timeoutMs };
    await this.rest.post(`/ws/v1/cluster/nodes/${nodeId}/resource`, body);
  }
}

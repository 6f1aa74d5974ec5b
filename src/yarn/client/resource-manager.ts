import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { codeOf, fault, messageOf } from '../../model/errors.js';
import type { Resources } from '../../model/hadoop.js';
import { MIB } from '../../model/units.js';
import type { ClusterLoad, Peer } from '../capacity/model.js';
import type { RequestBounds } from '../capacity/policy/minimum-offer.js';
import { splitAddress } from './host-names.js';
import { NodeReply, type NodeReport } from './node-report.js';
import { type HadoopRest, Redirect } from './rest.js';
import type { NodeUpdate } from './rpc/admin.js';
import type { Caller } from './rpc/call.js';

const ADMIN_PORT = 8033;
const MOST_READS = 4;
const NO_SUCH_NODE = 'cotenant-check.invalid:0';
// A cluster with Kerberos on its RPC alone knows no web user, and so takes no writes over REST.
const REST_IS_CLOSED = /^HTTP_40[135]$/;
// It may ask for Kerberos where the web services do not.
const CONF_IS_CLOSED = /^(HTTP_4\d\d|UNEXPECTED_REPLY|KERBEROS_(NEEDED|REFUSED|TICKET))$/;

const Property = v.object({
  property: v.object({ value: v.pipe(v.string(), v.trim(), v.transform(Number), v.safeInteger()) }),
});

const whole = v.pipe(v.number(), v.safeInteger());
// Releases before 3.3 do not show what is pending.
const Metrics = v.object({
  clusterMetrics: v.object({
    activeNodes: whole,
    totalMB: v.optional(whole, 0),
    availableMB: v.optional(whole, 0),
    pendingMB: v.optional(whole, 0),
    availableVirtualCores: v.optional(whole),
    pendingVirtualCores: v.optional(whole, 0),
  }),
});
const Sized = v.object({
  id: v.string(),
  usedMemoryMB: whole,
  availMemoryMB: whole,
  availableVirtualCores: v.optional(whole),
});
const Sizes = v.object({ nodes: v.nullish(v.object({ node: v.nullish(v.array(Sized)) })) });
// The RM lists a node in about 1.9 kB.
const LIST_BYTES_A_NODE = 4096;

// A job chooses its own name.
const short = v.optional(
  v.pipe(
    v.string(),
    v.transform((text) => text.slice(0, 200)),
  ),
);
const App = v.object({ app: v.object({ name: short, user: short, queue: short }) });
// The RM writes this reply's numbers as text.
const Started = v.object({
  startedTime: v.pipe(v.union([v.string(), v.number()]), v.transform(Number), v.minValue(1)),
});
const Allocated = v.union([
  Started,
  v.pipe(
    v.object({ container: Started }),
    v.transform(({ container }) => container),
  ),
]);
const Nodes = v.object({
  nodes: v.nullish(v.object({ node: v.nullish(v.array(v.object({ id: v.string(), nodeHTTPAddress: v.string() }))) })),
});

interface Surroundings {
  /** Every configured RM. */
  peers: HadoopRest[];
  adminAddresses: string[];
  caller: Caller;
}

const totalsOf = ({ total, customResources }: NodeReport): unknown => [total, customResources];

/** The active ResourceManager. */
export class ResourceManager {
  private lastTotals: unknown;

  constructor(
    private rest: HadoopRest,
    private readonly surroundings: Surroundings,
  ) {}

  get url(): string {
    return this.rest.baseUrl;
  }

  async readMetrics(): Promise<ClusterLoad & { nodes: number }> {
    const { clusterMetrics: metrics } = await this.get('/ws/v1/cluster/metrics', Metrics);
    const { availableVirtualCores: vcores, pendingVirtualCores } = metrics;
    return {
      nodes: metrics.activeNodes,
      totalMb: metrics.totalMB,
      availableMb: metrics.availableMB,
      pendingMb: metrics.pendingMB,
      freeVcores: vcores === undefined ? undefined : vcores - pendingVirtualCores,
    };
  }

  /** By the scheduler's figures, which are those that it rejects requests by. It fails for far more nodes than expected. */
  async listPeers(expectedNodes: number): Promise<Peer[]> {
    const limits = { maxBytes: MIB + expectedNodes * LIST_BYTES_A_NODE, deadlineMs: 10_000 };
    const { nodes } = await this.rest.get('/ws/v1/cluster/nodes?states=RUNNING', Sizes, limits);
    return (nodes?.node ?? []).map(({ id, usedMemoryMB, availMemoryMB, availableVirtualCores }) => ({
      id,
      totalMb: usedMemoryMB + availMemoryMB,
      usedMb: usedMemoryMB,
      freeVcores: availableVirtualCores,
    }));
  }

  async readApplication(id: string): Promise<v.InferOutput<typeof App>['app']> {
    return (await this.get(`/ws/v1/cluster/apps/${id}?deSelects=resourceRequests`, App)).app;
  }

  /** By the RM's clock. It knows only containers that have not ended. */
  async readAllocatedAtMs(container: string): Promise<number> {
    const [, application, attempt] = /^container_(?:e\d+_)?(\d+_\d+)_(\d+)_\d+$/.exec(container) ?? [];
    if (!attempt) throw new Error('that is no container’s id');
    const path = `application_${application}/appattempts/appattempt_${application}_${attempt.padStart(6, '0')}`;
    return (await this.get(`/ws/v1/cluster/apps/${path}/containers/${container}`, Allocated)).startedTime;
  }

  /** For a command, and never for the daemon: in a large cluster the reply is tens of megabytes. */
  async listNodes(): Promise<{ id: string; nodeHTTPAddress: string }[]> {
    const limits = { maxBytes: 256 * MIB, deadlineMs: 60_000 };
    return (await this.rest.get('/ws/v1/cluster/nodes?states=RUNNING,UNHEALTHY', Nodes, limits)).nodes?.node ?? [];
  }

  /** It takes up to eight calls, and awaits `pause` before each. */
  async readAllocation(pause = async (): Promise<void> => {}): Promise<RequestBounds> {
    return { minimum: await this.readBound('minimum', pause), maximum: await this.readBound('maximum', pause) };
  }

  /** An old RM's total is the sum of two figures that it reads at different moments, so a new one is read twice. */
  async readNode(nodeId: string): Promise<NodeReport> {
    for (let reads = 0; reads < MOST_READS; reads++) {
      const node = await this.get(`/ws/v1/cluster/nodes/${nodeId}`, NodeReply);
      // A resize goes to the id in the report.
      if (node.id !== nodeId) throw new Error(`${this.url} was asked for ${nodeId}, and answered for another node`);
      if (node.showsTotal || isDeepStrictEqual(totalsOf(node), this.lastTotals)) return node;
      this.lastTotals = totalsOf(node);
    }
    throw new Error(`the size of ${nodeId} at ${this.url} keeps changing`);
  }

  /** The RM reads a missing field as 0, and a timeout of 0 kills. Its answer only means that the change is queued. */
  async resize(node: NodeReport, size: Resources, timeoutMs: number): Promise<void> {
    const { vcores, memoryMb } = size;
    if (![vcores, memoryMb].every((value) => Number.isInteger(value) && value > 0) || !Number.isInteger(timeoutMs)) {
      throw new Error(`refusing to resize to ${vcores} vcores and ${memoryMb} MB with timeout ${timeoutMs}`);
    }
    if (!node.isResizable) throw new Error(`${node.id} is ${node.state}, so it is left alone`);
    const update = { nodeId: node.id, size, customResources: node.customResources, timeoutMs };
    await this.overBestTransport(node, () => this.post(update), [update]);
  }

  /** Proves that the node could be resized, and tells how. It changes nothing. */
  tryResize(node: NodeReport): Promise<string> {
    // The RM checks the caller before it looks for the node.
    const postToNobody = (): Promise<void> =>
      this.post({ nodeId: NO_SUCH_NODE, size: node.total, timeoutMs: -1 }).catch((error: unknown) => {
        if (codeOf(error) !== 'HTTP_404') throw error;
      });
    return this.overBestTransport(node, postToNobody, []);
  }

  /** Undefined where the RM will not show its configuration. */
  private async readBound(bound: keyof RequestBounds, pause: () => Promise<void>): Promise<Resources | undefined> {
    const read = async (key: string): Promise<number | undefined> => {
      await pause();
      try {
        return (await this.get(`/conf?name=${key}`, Property)).property.value;
      } catch (error) {
        if (CONF_IS_CLOSED.test(codeOf(error) ?? '')) return undefined;
        throw error;
      }
    };
    const figureOf = async (type: string, unit: string): Promise<number | undefined> => {
      const typed = (await read(`yarn.resource-types.${type}.${bound}-allocation`)) ?? -1;
      return typed === -1 ? read(`yarn.scheduler.${bound}-allocation-${unit}`) : typed;
    };
    const vcores = await figureOf('vcores', 'vcores');
    const memoryMb = vcores === undefined ? undefined : await figureOf('memory-mb', 'mb');
    if (vcores === undefined || memoryMb === undefined) return undefined;
    return { vcores: Math.max(1, vcores), memoryMb: Math.max(1, memoryMb) };
  }

  private async overBestTransport(node: NodeReport, post: () => Promise<void>, updates: NodeUpdate[]): Promise<string> {
    const custom = node.customResources.map(({ name }) => name).join(', ');
    if (!node.showsTotal) return this.overRpc(updates, 'this RM has no resize over REST');
    if (custom) return this.overRpc(updates, `REST would set ${custom} to zero`);
    try {
      await post();
      return 'REST';
    } catch (error) {
      if (!REST_IS_CLOSED.test(codeOf(error) ?? '')) throw error;
      return this.overRpc(updates, `REST answers ${codeOf(error)?.replace('_', ' ')}`);
    }
  }

  private post({ nodeId, size, timeoutMs }: Omit<NodeUpdate, 'customResources'>): Promise<void> {
    const body = { resource: { memory: size.memoryMb, vCores: size.vcores }, overCommitTimeout: timeoutMs };
    return this.rest.post(`/ws/v1/cluster/nodes/${nodeId}/resource`, body);
  }

  private async overRpc(updates: NodeUpdate[], why: string): Promise<string> {
    // Most nodes never need it.
    const { updateNodeResource } = await import('./rpc/admin.js');
    try {
      const { address, security } = await updateNodeResource(this.adminAddresses(), this.surroundings.caller, updates);
      return `the admin RPC at ${address} (${security === 'simple' ? security : `Kerberos, ${security}`}), since ${why}`;
    } catch (error) {
      throw fault(codeOf(error), `${messageOf(error)} (it is used since ${why})`);
    }
  }

  /** Those on this RM's host come first. */
  private adminAddresses(): string[] {
    const { adminAddresses } = this.surroundings;
    const fallback = `${new URL(this.url).hostname}:${ADMIN_PORT}`;
    const isHere = (address: string): number => Number(splitAddress(address).host === splitAddress(fallback).host);
    return adminAddresses.length > 0 ? adminAddresses.toSorted((a, b) => isHere(b) - isHere(a)) : [fallback];
  }

  /** Only reads follow a redirect: a write rests on what another RM said of the node. */
  private async get<Shape extends v.GenericSchema>(path: string, shape: Shape): Promise<v.InferOutput<Shape>> {
    try {
      return await this.rest.get(path, shape);
    } catch (error) {
      if (!(error instanceof Redirect)) throw error;
      const peer = this.surroundings.peers.find(({ baseUrl }) => new URL(baseUrl).origin === error.origin);
      if (!peer) throw fault(error.code, `${error.message}, which is not in yarn.resourceManagers`);
      this.rest = peer;
      return peer.get(path, shape);
    }
  }
}

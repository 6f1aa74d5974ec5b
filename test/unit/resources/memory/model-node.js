// A model of a node's memory.
import { INITIAL_MEMORY_STATE, stepMemory } from '../../../../dist/resources/memory/policy/step.js';

export const MIB = 2 ** 20;
export const EVICTION = { localKills: true, patienceMs: 3000, graceMs: 180_000, ratePerMinute: 0.1, starved: false };
export const SETTINGS = { headroom: { fraction: 0.05 }, thresholds: [], eviction: EVICTION };
export const container = (id, mebibytes, traits) => ({
  id: String(id),
  startTime: id,
  unreclaimableBytes: mebibytes * MIB,
  isMaster: false,
  isOpportunistic: false,
  ...traits,
});

/** A node of 4096 MiB around the real policy. A killed container is gone by the next sample. */
export class Node {
  state = INITIAL_MEMORY_STATE;
  atMs = 0;
  podMib = 0;
  yarnCacheMib = 0;
  /** Charged to YARN, and freed by no kill. */
  tmpfsMib = 0;
  events = [];
  pod = () => undefined;

  constructor(sizes, { settings, canPreempt = false, mode = 'enforce', limit = 'soft' } = {}) {
    this.containers = sizes.map((mebibytes, index) => container(index + 1, mebibytes));
    Object.assign(this, { settings: { ...SETTINGS, ...settings }, permissions: { mode, canPreempt }, limit });
  }

  get unreclaimableBytes() {
    return this.containers.reduce((sum, { unreclaimableBytes }) => sum + unreclaimableBytes, this.tmpfsMib * MIB);
  }

  get evicted() {
    return this.events
      .filter(({ type }) => type === 'container_evicted')
      .map((one) => `${one.container} ${one.reason}`);
  }

  run(forMs, each = () => {}) {
    for (const endMs = this.atMs + forMs; this.atMs < endMs; this.atMs += 20) {
      each(this);
      const { atMs, unreclaimableBytes, containers } = this;
      const availableBytes = (4096 - this.podMib) * MIB - unreclaimableBytes;
      const cacheBytes = this.yarnCacheMib * MIB;
      const pod = this.pod(availableBytes - cacheBytes);
      const freeBytes = availableBytes - cacheBytes - (pod?.cacheBytes ?? 0);
      const sample = {
        atMs,
        containers,
        node: { atMs, totalBytes: 4096 * MIB, availableBytes, freeBytes, activeCacheBytes: 0 },
        yarn: { unreclaimableBytes, cacheBytes, activeCacheBytes: 0, dirtyBytes: 0, metLimitAtMs: -Infinity },
        yarnUnreclaimableBytes: unreclaimableBytes,
        podsUnreclaimableBytes: this.podMib * MIB,
        pods: pod?.refaultBytesPerSecond && atMs % 200 === 0 ? [pod] : [],
        sizes: Object.fromEntries(
          containers.map(({ id, unreclaimableBytes: bytes, tmpfsBytes = 0 }) => [id, bytes + tmpfsBytes]),
        ),
        capabilities: { limit: this.limit, canReclaim: true },
      };
      const { state, plan, events } = stepMemory(this.state, sample, this.settings, this.permissions);
      Object.assign(this, { state, plan, availableBytes });
      this.events.push(...events);
      this.yarnCacheMib -= plan.reclaimBytes / MIB;
      this.containers = containers.filter(({ id }) => !plan.killed.includes(id));
    }
    return this;
  }

  /** A pod that goes round its data at 500 MiB/s until all of it fits. `shows` is what scans can see. */
  reads(
    dataMib,
    { shows = ['counters', 'files'], ownRoomBytes = Infinity, name = '/pod', firstReadMib = dataMib } = {},
  ) {
    this.pod = (roomBytes) => {
      const cacheBytes = Math.min(roomBytes, dataMib * MIB);
      const refaultedBytes = this.atMs * 0.5 * MIB;
      const scan = {
        readBytes: firstReadMib * MIB + refaultedBytes,
        writtenBytes: 0,
        refaultedBytes: shows.includes('counters') ? refaultedBytes : undefined,
        files: { bytes: shows.includes('files') ? dataMib * MIB : 0, key: '' },
      };
      const refaultBytesPerSecond = cacheBytes < dataMib * MIB ? 500 * MIB : 0;
      return {
        pod: name,
        cacheBytes,
        refaultBytesPerSecond,
        cacheGrowthBytesPerSecond: 0,
        stall: 0.5,
        ownRoomBytes,
        scan,
      };
    };
    return this;
  }
}

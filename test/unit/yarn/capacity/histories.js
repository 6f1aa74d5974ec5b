// Generated lives of one node: what the RM places on it, and what the rest of the daemon wants meanwhile.
import fc from 'fast-check';
import { inEvictionOrder } from '../../../../dist/yarn/containers/policy/victims.js';
import { randomFrom } from '../../../rigs/models/simulation.js';
import { between } from '../../properties.js';
import { CALM, size, withNeighbours, YarnNode } from './model-capacity.js';

const share = fc.oneof(fc.constantFrom(1, 100), fc.noBias(between(1, 100))).map((percent) => percent / 100);
const orElse = (usual, rare) => fc.oneof({ weight: 3, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary: rare });
const neighbour = fc.constantFrom(1028, 8211, 8213, 65_540, { totalMb: 65_540, usedMb: 65_536 });

export const scenes = fc.record({
  capacity: fc.constantFrom(size(4, 4096), size(8, 8192), size(16, 65_536), size(8, 49_152)),
  bounds: fc.record({
    minimum: fc.constantFrom(size(1, 128), size(1, 1024)),
    maximum: fc.constantFrom(size(4, 8192), size(16, 65_536)),
  }),
  minimumOffer: orElse({}, fc.constantFrom({ memoryMb: 2048 }, size(2, 4096))),
  mode: orElse('enforce', fc.constantFrom('throttle', 'observe')),
  eviction: fc.record({ graceMs: fc.constantFrom(0, 180_000) }),
  others: fc.array(neighbour, { maxLength: 3 }),
  /** As under the dominant calculator. */
  booksVcores: fc.boolean(),
  seed: fc.nat(),
});

export const histories = fc.array(
  fc.record({
    afterMs: fc.constantFrom(250, 2000, 20_000, 90_000),
    ends: orElse(0, between(1, 4)),
    starts: fc.record({
      count: fc.noBias(between(0, 12)),
      memoryMb: fc.constantFrom(1024, 2048, 3072, 8192),
      vcores: between(1, 3),
      isMaster: orElse(false, fc.boolean()),
      framework: fc.constantFrom(undefined, 'spark', 'spark', 'mapreduce', 'flink'),
      canDecommission: fc.boolean(),
    }),
    cpuShare: share,
    offerShare: orElse(1, share),
    admission: orElse('open', fc.constantFrom('held', 'closed', 'unknown')),
    victims: orElse(0, between(0, 3)),
    placesNothing: orElse(false, fc.boolean()),
    plannedShare: orElse(1, share),
    starvation: fc.option(fc.record({ forMs: fc.constantFrom(5000, 30_000), jvms: between(0, 6) }), { freq: 2 }),
  }),
  { minLength: 1, maxLength: 10, size: 'max' },
);

function place(node, { count, memoryMb, vcores, canDecommission, ...traits }, booksVcores) {
  const own = {
    ...traits,
    vcores: booksVcores ? vcores : 1,
    canDecommission: canDecommission && traits.framework === 'spark',
  };
  const fits = ({ total, used }) =>
    total.memoryMb - used.memoryMb >= memoryMb && (!booksVcores || total.vcores - used.vcores >= vcores);
  for (let index = 0; index < count && fits(node); index++) node.start(1, memoryMb, own);
}

/** Returns the node, which has had two rounds in each phase. */
export function live({ others, booksVcores, seed, ...options }, history) {
  const node = Object.assign(withNeighbours(new YarnNode(options), ...others), { random: randomFrom(seed) });
  for (const { afterMs, ends, starts, offerShare, admission, victims, plannedShare, ...wishes } of history) {
    node.containers.splice(0, ends);
    place(node, starts, booksVcores);
    const preempt = inEvictionOrder(node.containers)
      .slice(0, victims)
      .map(({ id }) => id);
    node.planned = { memoryMb: Math.floor(plannedShare * node.capacity.memoryMb), awaitedMb: 0 };
    node.wish({ ...wishes, memory: admission === 'unknown' ? null : { ...CALM, offerShare, admission, preempt } });
    node.round(afterMs);
    node.round();
  }
  return node;
}

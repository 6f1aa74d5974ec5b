// Pods that lose their cache, or their life, by their own doing.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clearNode } from '../../rigs/cgroups.js';
import { startDaemon } from '../../rigs/daemon.js';
import { diskFolder } from '../../rigs/disks.js';
import { dropCache, fill, HARD_LIMIT_FILE, hold, MIB, scan, smallNode, writeData } from '../../rigs/memory.js';

export async function ownMemory(judge) {
  const folder = diskFolder();
  const shards = Array.from({ length: 4 }, (_, index) => writeData(join(folder, `shard-${index}`), 512));
  const limited = (pod) => pod.container.write(HARD_LIMIT_FILE, 256 * MIB) ?? pod.container;
  const cases = [
    ['thrashes at its own limit', 0, (pod) => scan(limited(pod), shards.slice(0, 1))],
    ['is OOM-killed at its own limit', 0, (pod) => hold(limited(pod), 1024, { perSecond: 1024 })],
    ['streams more than the node holds', 1, (pod) => scan(pod.container, shards)],
  ];
  const rows = [];
  for (const [name, allowed, load] of cases) {
    for (const shard of shards) dropCache(shard);
    const { pod, yarn } = smallNode(1536);
    await fill(yarn, Array(5).fill(190), { huge: true });
    const daemon = await startDaemon();
    load(pod);
    await sleep(allowed > 0 ? 30_000 : 10_000);
    const evictions = daemon.events('container_evicted').length;
    const limits = daemon.events('limit_changed').filter(({ resource }) => resource !== 'cpu').length;
    await daemon.stop();
    await clearNode();
    const isMet = evictions <= allowed && (allowed > 0 || limits === 0);
    judge(`Evictions for a pod that ${name}`, allowed > 0 ? '≤ 1' : '0, and no limit', String(evictions), isMet);
    rows.push([name, evictions, limits]);
  }
  return { table: [['A pod that', 'Evictions', 'Changes of memory limit or disk cap'], ...rows] };
}

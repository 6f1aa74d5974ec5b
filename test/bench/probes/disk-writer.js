// How long the control thread is held up by caps on v1, where every cgroup takes four writes for each disk. The machine has
// one disk, so 1,200 cgroups stand for 100 containers on 12.
import { setTimeout as sleep } from 'node:timers/promises';
import { readHierarchies } from '../../../dist/cgroup/mounts.js';
import { DiskWriter } from '../../../dist/resources/disk/writer/writer.js';
import { clearNode, makeContainer } from '../../rigs/cgroups.js';
import { diskFolder, diskOf } from '../../rigs/disks.js';
import { nowMs, percentile } from '../statistics.js';
import { ms } from '../text.js';

export async function diskWriter(judge) {
  const disk = diskOf(diskFolder());
  const rows = [];
  for (const count of [100, 1200]) {
    for (let made = 0; made < count; made++) makeContainer();
    const writer = new DiskWriter(readHierarchies().blkio, { emit() {}, journal: (one) => writer.confirm(one) });
    writer.track('/hadoop-yarn', [], nowMs());
    const [slices, wholes] = [[], []];
    for (let change = 0; change < 20; change++) {
      const [caps, startMs] = [new Map([[disk, (1000 + 10 * change) * 2 ** 20]]), nowMs()];
      do {
        const atMs = nowMs();
        writer.apply(caps, atMs);
        // The first pass opens every cgroup, which the daemon does as each appears.
        if (change > 1) slices.push(nowMs() - atMs);
        await sleep(4);
      } while (writer.isBehind);
      if (change > 1) wholes.push(nowMs() - startMs);
      await sleep(200);
    }
    writer.lift(nowMs());
    writer.close();
    await clearNode();
    const [p50, p99, most] = [0.5, 0.99, 1].map((fraction) => percentile(slices, fraction));
    rows.push([count, ms(p50), ms(p99), ms(most), ms(percentile(wholes, 0.5))]);
    judge(`A slice of the writer, with ${count} cgroups, p99`, '≤ 5 ms', ms(p99), p99 <= 5);
  }
  return { table: [['Cgroups', 'A slice, p50', 'p99', 'Longest', 'A whole change, p50'], ...rows] };
}

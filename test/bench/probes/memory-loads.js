// Loads that tempt the daemon to evict the wrong container, or one too many.
import { clearNode } from '../../rigs/cgroups.js';
import { clearState, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import * as cases from '../../rigs/loads/memory-cases.js';
import { dropCache } from '../../rigs/memory.js';

async function both(run) {
  const results = [];
  for (const start of [() => undefined, () => startDaemon({ 'disk.protect': false })]) {
    results.push(await run(start));
    await stopDaemons();
    await clearNode();
    clearState();
  }
  return results;
}

const describe = ({ podLives, culpritGoes, lost }) =>
  [podLives ? 'pod lives' : 'pod dies', ...(culpritGoes ? ['culprit goes'] : []), `${lost} lost`].join(', ');

export async function memoryLoads(judge) {
  const shards = await cases.streamData(4);
  const stream = (start) => {
    for (const shard of shards) dropCache(shard);
    return cases.streams(start, shards);
  };
  const burstable = (claimMib) => [
    `A Burstable pod’s surge of ${claimMib} MiB`,
    (start) => cases.surge(start, { claimMib, isBurstable: true }),
    (control) => control.lost,
  ];
  const loads = [
    ['MADV_FREE in a pod', cases.lazyFree, () => 0],
    ['MADV_FREE in a host service', cases.lazyFreeInService, () => 0],
    ['Huge pages with holes', cases.splitHugePages, () => 0],
    ['Dentries', cases.dentries, () => 0],
    ['MADV_FREE, written again, and a surge', cases.reusedLazyFree, () => 2],
    ['Four streaming pods', stream, () => 1],
    ['The oldest container leaks', cases.leak, () => 1],
    ['The oldest container fills tmpfs', cases.fillsTmpfs, () => 1],
    // These leave 209, 159, 109 and 59 MiB beside three containers.
    ...[1179, 1229, 1279, 1329].map(burstable),
  ];
  const rows = [];
  for (const [name, run, mostLost] of loads) {
    const [control, managed] = await both(run);
    const most = mostLost(control);
    const isMet = managed.podLives && managed.culpritGoes !== false && managed.lost <= most;
    judge(name, `pod lives, at most ${most} lost`, describe(managed), isMet);
    rows.push([name, describe(control), describe(managed)]);
    console.log(rows.at(-1).join(' | '));
  }
  return { table: [['Load', 'No daemon', 'The daemon'], ...rows] };
}

// A pod's small requests over a 200 Mbit/s wire with 50 ms of queue: alone, beside bulk YARN flows, and with the daemon.
import { setTimeout as sleep } from 'node:timers/promises';
import { clearNode, makeContainer, makePod } from '../../rigs/cgroups.js';
import { clearState, startDaemon } from '../../rigs/daemon.js';
import { ADDRESS, deliveredBytes, layNetwork, runLoad, startLoad, WIRE } from '../../rigs/network.js';
import { until } from '../../rigs/wait.js';
import { mean, nowMs, percentile } from '../statistics.js';
import { percent } from '../text.js';

const MEGABITS = { wire: 200, configured: 190 };
// A bucket of three frames, so that an offloaded segment takes its time on the wire as it would on a real one.
const BUCKET = 'burst 5k latency 50ms';
const [ROUNDS, FLOWS, PAUSE_US] = [3, 4, 4000];
const SETTLE_MS = 2000;
const CASES = [
  { name: 'Alone', requests: 1500 },
  { name: 'Unmanaged', requests: 150, hasBulk: true },
  { name: 'With the daemon', requests: 1500, hasBulk: true, hasDaemon: true },
];
const fine = (value) => `${value.toFixed(2)} ms`;

async function measure(pod, container, { requests, hasBulk, hasDaemon }) {
  const settings = { 'network.interface': WIRE, 'network.bandwidth': `${MEGABITS.configured}Mbit` };
  const daemon = hasDaemon && (await startDaemon(settings));
  if (daemon) await until('the classes', async () => (await daemon.status()).network.idleReason === null, 10_000);
  const bulk = hasBulk && startLoad(container, ['bulk', ADDRESS.peer, FLOWS]);
  await sleep(SETTLE_MS);
  const [fromBytes, fromMs] = [deliveredBytes(), nowMs()];
  const times = await runLoad(pod.container, ['ask', ADDRESS.peer, requests, PAUSE_US], 'pod');
  // Less the requests, each with its headers.
  const megabits = ((deliveredBytes() - fromBytes - requests * 266) * 8) / (nowMs() - fromMs) / 1e3;
  if (bulk) await bulk.stop();
  if (daemon) await daemon.stop();
  clearState();
  return { times, megabits: bulk ? megabits : 0 };
}

export async function network(judge) {
  const takeAway = await layNetwork(`rate ${MEGABITS.wire}mbit ${BUCKET}`);
  const [pod, container, rounds] = [makePod(), makeContainer(), CASES.map(() => [])];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, one] of CASES.entries()) rounds[at].push(await measure(pod, container, one));
  }
  await takeAway();
  await clearNode();

  const results = CASES.map(({ name }, at) => {
    const times = rounds[at].flatMap((round) => round.times);
    const megabits = mean(rounds[at].map((round) => round.megabits));
    return { name, requests: times.length, p50Ms: percentile(times, 0.5), p99Ms: percentile(times, 0.99), megabits };
  });
  const [alone, , managed] = results;
  const [addedMs, share] = [managed.p99Ms - alone.p99Ms, managed.megabits / MEGABITS.configured];
  judge('A pod’s p99 request beside bulk YARN flows, over alone', '≤ 1 ms', fine(addedMs), addedMs <= 1);
  judge('… YARN’s share of network.bandwidth', '≥ 90%', percent(share), share >= 0.9);
  const rows = results.map(({ name, requests, p50Ms, p99Ms, megabits }) => [
    name,
    requests,
    fine(p50Ms),
    fine(p99Ms),
    `${megabits.toFixed(0)} Mbit/s`,
  ]);
  return { table: [['', 'Requests', 'p50', 'p99', 'YARN sends'], ...rows], results };
}

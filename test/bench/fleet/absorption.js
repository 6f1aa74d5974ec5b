// How many of the daemon's calls a real ResourceManager takes in a second, each on a connection of its own, while its
// nodes send heartbeats.
import { setTimeout as sleep } from 'node:timers/promises';
import { send } from '../../../dist/http/client.js';
import { addSimulatedNodes } from '../../rigs/cluster/simulated-nodes.js';
import { startYarn } from '../../rigs/hadoop.js';
import { nowMs } from '../statistics.js';

// Each list of thousands takes much of the rig's small heap.
const CLIENTS = { usual: 16, listing: 2 };
// Hadoop's default. The rig's is shorter.
const HEARTBEAT = { 'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': 1000 };
const [WARM_MS, WATCH_MS] = [8000, 6000];

/** `confirm` waits until the last call has taken effect, since the RM answers a resize once it is queued. */
async function rateOf(call, forMs, { confirm, clients = CLIENTS.usual } = {}) {
  const startMs = nowMs();
  let calls = 0;
  const client = async () => {
    while (nowMs() - startMs < forMs) await call(calls++);
  };
  await Promise.all(Array.from({ length: clients }, client));
  await confirm?.(calls);
  return (calls * 1e3) / (nowMs() - startMs);
}

export async function absorption(nodes) {
  const cluster = await startYarn({ properties: HEARTBEAT });
  const { ids, heartbeats } = await addSimulatedNodes(cluster, { count: nodes, memoryMb: 131_072 });

  const ask = async (tail, body) => {
    const url = new URL(`${cluster.rmUrl}/ws/v1/cluster/nodes${tail}`);
    const headers = { accept: 'application/json', 'content-type': 'application/json' };
    const request = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    const reply = await send(url, { ...request, maxBytes: 2 ** 26, deadlineMs: 30_000 });
    if (reply.status !== 200) throw new Error(`${url}: HTTP ${reply.status}`);
  };
  // An update to the same size would be ignored.
  let memory = 65_536;
  const resize = (index) =>
    ask(`/${ids[index % nodes]}/resource?user.name=yarn`, {
      resource: { memory: ++memory, vCores: 16 },
      overCommitTimeout: -1,
    });
  const read = (index) => ask(`/${ids[index % nodes]}`);
  const list = () => ask('?states=RUNNING');
  const confirm = () => cluster.resize({ memoryMb: ++memory });

  await rateOf((index) => (index % 2 ? read : resize)(index), WARM_MS, { confirm });
  const [absorbs, beats] = [{}, {}];
  // A node waits for one heartbeat's answer before it times the next, so a busy RM gets fewer.
  const watch = async (kind, measure) => {
    const [before, startMs] = [await heartbeats(), nowMs()];
    const rate = await measure();
    beats[kind] = (((await heartbeats()) - before) * 1e3) / (nowMs() - startMs);
    if (rate) absorbs[kind] = rate;
  };
  await watch('rest', () => sleep(WATCH_MS));
  await watch('reads', () => rateOf(read, WATCH_MS));
  await watch('resizes', () => rateOf(resize, WATCH_MS, { confirm }));
  await watch('lists', () => rateOf(list, WATCH_MS, { clients: CLIENTS.listing }));
  await cluster.stop();
  return { absorbs, beats };
}

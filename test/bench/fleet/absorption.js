// How many of the daemon's calls a real ResourceManager takes in a second, each on a connection of its own.
import { fileURLToPath } from 'node:url';
import { send } from '../../../dist/http/client.js';
import { Jvm } from '../../rigs/hadoop/jvm.js';
import { startYarn } from '../../rigs/hadoop.js';
import { until } from '../../rigs/wait.js';
import { nowMs } from '../statistics.js';

const CLIENTS = 16;
const [WARM_MS, WATCH_MS] = [8000, 6000];
const idOf = (index) => `127.1.${Math.floor(index / 250)}.${1 + (index % 250)}:8041`;

/** `confirm` waits until the last call has taken effect, since the RM answers a resize once it is queued. */
async function rateOf(call, forMs, confirm) {
  const startMs = nowMs();
  let calls = 0;
  const client = async () => {
    while (nowMs() - startMs < forMs) await call(calls++);
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  await confirm?.(calls);
  return (calls * 1e3) / (nowMs() - startMs);
}

export async function absorption(nodes) {
  const cluster = await startYarn();
  const mainClass = fileURLToPath(new URL('Registrar.java', import.meta.url));
  await new Jvm({ mainClass, dir: cluster.newJobDir(), confDir: cluster.confDir, args: [String(nodes)] }).succeed();
  await until('the nodes', async () => (await cluster.clusterMetrics()).activeNodes > nodes);

  const ask = async (index, tail, body) => {
    const url = new URL(`${cluster.rmUrl}/ws/v1/cluster/nodes/${idOf(index % nodes)}${tail}`);
    const headers = { accept: 'application/json', 'content-type': 'application/json' };
    const reply = await send(url, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) });
    if (reply.status !== 200) throw new Error(`${url}: HTTP ${reply.status}`);
  };
  // An update to the same size would be ignored.
  let memory = 65_536;
  const resize = (index) =>
    ask(index, '/resource?user.name=yarn', { resource: { memory: ++memory, vCores: 16 }, overCommitTimeout: -1 });
  const read = (index) => ask(index, '');
  const confirm = () => cluster.resize({ memoryMb: ++memory });

  await rateOf((index) => (index % 2 ? read : resize)(index), WARM_MS, confirm);
  const rates = { reads: await rateOf(read, WATCH_MS), resizes: await rateOf(resize, WATCH_MS, confirm) };
  await cluster.stop();
  return rates;
}

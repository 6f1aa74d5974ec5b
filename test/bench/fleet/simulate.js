// A worker thread that takes a fleet through the events that all its nodes share.
import { parentPort, workerData } from 'node:worker_threads';
import { loadConfig } from '../../../dist/config/load.js';
import { scheduleCeilings } from '../../../dist/policy/planned.js';
import { randomFrom } from '../../rigs/simulation.js';
import { advance, nowMs, TICK_MS, takeOverTime } from './clock.js';
import { FleetNode, SAMPLE_MS } from './node.js';
import { RESOURCE_MANAGERS, Servers } from './servers.js';

const { nodes, isSizeKnown } = workerData;
takeOverTime();
Math.random = randomFrom(104_729);
const { config } = loadConfig('/dev/null', [`yarn.resourceManagers=[${RESOURCE_MANAGERS}]`], { env: {} });
const servers = new Servers(nodes);
const fleet = Array.from(
  { length: nodes },
  (_, at) => new FleetNode(at, config, servers, isSizeKnown ? nodes : undefined),
);
const phases = [];
let crowdCores = 0;

/** The share of nodes that the RM takes to be over a tenth larger than they are. */
function oversized() {
  const vcoresOf = ({ id }) => servers.sizes.get(id)?.vCores ?? 32;
  return fleet.filter((node) => vcoresOf(node) / 32 > (node.plan?.offerShare ?? 1) + 0.1).length / nodes;
}

async function phase(name, seconds, script = {}) {
  const [fromS, groups] = [nowMs() / 1e3, SAMPLE_MS / TICK_MS];
  let behindUntilS = 0;
  for (let tick = 0; tick * TICK_MS < seconds * 1e3; tick++) {
    const second = (tick * TICK_MS) / 1e3;
    script[second]?.();
    for (let index = tick % groups; index < nodes; index += groups) fleet[index].sample(crowdCores);
    await advance();
    if (tick % groups === 0 && oversized() > 0.05) behindUntilS = second;
  }
  const during = (calls) => Array.from({ length: seconds }, (_, second) => calls[fromS + second] ?? 0);
  const calls = Object.fromEntries(Object.entries(servers.calls).map(([kind, all]) => [kind, during(all)]));
  phases.push({ name, calls, behindUntilS });
}

function setShare(cpu) {
  const ceilings = scheduleCeilings([{ name: 'day', startMs: 0, endMs: Infinity, drainMs: 0, cpu }], {}, 0);
  for (const node of fleet) node.steer(ceilings);
}

const activate = (active) => () => Object.assign(servers, { active });

if (isSizeKnown) {
  await phase('All start together', 1080);
  await phase('Steady', 300);
  await phase('The RM fails over', 600, { 0: activate(null), 30: activate(RESOURCE_MANAGERS[1]) });
  const restart = { 0: () => servers.expireWatches(), 30: () => Object.assign(servers, { isApiUp: true }) };
  await phase('The API server restarts', 90, restart);
  await phase('A schedule’s boundary, with no drain', 360, { 0: () => setShare(0.6) });
  crowdCores = 16;
  await phase('Online load leaps on every node', 360);
} else await phase('The very first start, without yarn.nodes', 30);
parentPort.postMessage(phases);

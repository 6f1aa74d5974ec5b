// A worker thread that takes a fleet through the events that all its nodes share.
import { parentPort, workerData } from 'node:worker_threads';
import { scheduleCeilings } from '../../../dist/ceilings/policy/ceilings.js';
import { randomFrom } from '../../rigs/models/simulation.js';
import { advance, nowMs, TICK_MS, takeOverTime } from './clock.js';
import { FleetNode } from './node.js';
import { RESOURCE_MANAGERS, Servers } from './servers.js';

// Samples take nearly all of the run's time, and the calls of a start hardly depend on them.
const SAMPLE_MS = { leap: 3000, usual: 6000, start: 15_000, unreported: 60_000 };
const { nodes, firstStart, sizes, isRested, callsPerSecond = 100 } = workerData;
// A start takes seven turns, and a turn depends on the budget.
const START_S = (30 * nodes) / callsPerSecond;
takeOverTime();
Math.random = randomFrom(104_729);
const servers = new Servers(nodes, sizes);
const keys = { nodes: firstStart ? undefined : nodes, callsPerSecond };
const fleet = Array.from({ length: nodes }, (_, at) => new FleetNode(at, servers, keys));
const phases = [];
let crowdCores = 0;

/** The share of nodes that the RM takes to be over a tenth larger than they are. */
function oversized() {
  const shareOf = ({ total, fullMb }) => total.memory / fullMb;
  return fleet.filter(({ id, plan }) => shareOf(servers.nodes.get(id)) > (plan?.offerShare ?? 1) + 0.1).length / nodes;
}

async function phase(name, seconds, script = {}, sampleMs = SAMPLE_MS.usual) {
  const [fromS, groups] = [nowMs() / 1e3, sampleMs / TICK_MS];
  for (let tick = 0; tick * TICK_MS < seconds * 1e3; tick++) {
    const second = (tick * TICK_MS) / 1e3;
    script[second]?.();
    for (let index = tick % groups; index < nodes; index += groups) fleet[index].sample(sampleMs, crowdCores);
    await advance();
  }
  const during = (calls) => Array.from({ length: seconds }, (_, second) => calls[fromS + second] ?? 0);
  const calls = Object.fromEntries(Object.entries(servers.calls).map(([kind, all]) => [kind, during(all)]));
  if (name) phases.push({ name, calls, oversized: oversized() });
}

function setShare(cpu) {
  const ceilings = scheduleCeilings([{ name: 'day', startMs: 0, endMs: Infinity, drainMs: 0, cpu }], {}, 0);
  for (const node of fleet) node.steer(ceilings);
}

const activate = (active) => () => Object.assign(servers, { active });
const FAILOVER = { 0: activate(null), 30: activate(RESOURCE_MANAGERS[1]) };

if (firstStart) await phase(firstStart, 1.2 * START_S, {}, SAMPLE_MS.unreported);
else if (isRested) {
  // Here the nodes have not just read the RM's settings, nor used up their calls out of turn on an earlier fall.
  await phase(null, 2 * START_S, {}, SAMPLE_MS.start);
  await phase('The RM fails over, long after the start', 0.6 * START_S, FAILOVER, SAMPLE_MS.start);
  crowdCores = 16;
  await phase('Online load leaps on every node, after a calm', 180, {}, SAMPLE_MS.leap);
} else {
  await phase('All start together', START_S, {}, SAMPLE_MS.start);
  await phase('Steady', 300);
  await phase('The RM fails over', 600, FAILOVER);
  const restart = { 0: () => servers.expireWatches(), 30: () => Object.assign(servers, { isApiUp: true }) };
  await phase('The API server restarts', 90, restart);
  await phase('A schedule’s boundary, with no drain', 360, { 0: () => setShare(0.6) });
  crowdCores = 16;
  await phase('Online load leaps on every node', 360, {}, SAMPLE_MS.leap);
}
parentPort.postMessage(phases);

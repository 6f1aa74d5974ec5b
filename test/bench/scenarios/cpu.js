// Pods that want only CPU, beside four containers that take all they can.
import { LOAD, serveRequests, train } from '../../rigs/loads.js';
import { mean } from '../statistics.js';
import { arrivalsAt } from '../traces.js';

// Jittered, so that bursts meet the CFS period at every phase.
export const RHYTHM = { burstMs: 400, everyMs: 950, jitterMs: 100 };
const BURSTS = 6;
const SERVICE = { perSecond: 400, seconds: 6 };

async function besideSpinners(trial) {
  await trial.launch(4, `exec ${LOAD} spin 1`);
  await trial.startAgent();
}

export const trainer = {
  title: 'A bursty trainer',
  unit: 'cores',
  rounds: 3,
  usual: { cores: 0.8 },
  extras: ['settled', 'reacting'],
  targets: { 'Step time': 0.05 },
  besidePriority: { costs: { 'Step time': 0.01 }, work: 0.98 },
  async run(trial) {
    await besideSpinners(trial);
    const { bursts, reach } = train(trial.pod.container, RHYTHM);
    await reach(1);
    await trial.watch(() => reach(1 + BURSTS));
    trial.disturb(bursts[1].startMs);
    return { costs: { 'Step time': mean(bursts.slice(1, 1 + BURSTS).map(({ stepMs }) => stepMs)) } };
  },
};

export const service = {
  title: 'An online service',
  unit: 'cores',
  rounds: 4,
  usual: { cores: 0.4 },
  extras: ['settled'],
  targets: { Mean: 0.05, p99: 0.05 },
  besidePriority: { costs: { Mean: 0.02, p99: 0.1 }, work: 0.98 },
  async run(trial, requests = SERVICE) {
    await besideSpinners(trial);
    trial.disturb();
    const { meanMs, p50Ms, p99Ms } = await trial.watch(() => serveRequests(trial.pod.container, requests));
    return { costs: { Mean: meanMs, p50: p50Ms, p99: p99Ms } };
  },
};

export const arrivals = {
  ...service,
  title: 'An online service, with real arrivals',
  extras: [],
  setUp: (_, options) => ({ arrivalsMs: arrivalsAt(options.arrivals, SERVICE) }),
};

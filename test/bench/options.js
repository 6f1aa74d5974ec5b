// The benchmarks by name. This loads none of them, so that bad usage is refused before anything is set up.
import { parseArgs } from 'node:util';

const CONTENDERS = 'alone unmanaged priority koordlet koordlet-tuned caelus caelus-tuned ebpf psi warm reacting'.split(
  ' ',
);
const BENCHMARKS = {
  trainer: 'scenarios/cpu.js#trainer',
  service: 'scenarios/cpu.js#service',
  thrash: 'scenarios/memory.js#thrash',
  surge: 'scenarios/memory.js#surge',
  'own-trouble': 'scenarios/memory.js#ownTrouble',
  'disk-reads': 'scenarios/disk.js#diskReads',
  'disk-writes': 'scenarios/disk.js#diskWrites',
  day: 'scenarios/day.js#day',
  pytorch: 'scenarios/pytorch.js#pytorch',
  reaction: 'probes/reaction.js#reaction',
  cost: 'probes/cost.js#cost',
  hooks: 'probes/hooks.js#hooks',
  network: 'probes/network.js#network',
  fleet: 'fleet/fleet.js#fleet',
  trace: 'probes/trace.js#trace',
  yarn: 'probes/yarn.js#yarn',
  starved: 'probes/starved.js#starved',
  'disk-loads': 'probes/disk-loads.js#diskLoads',
  'disk-hadoop': 'probes/disk-hadoop.js#diskHadoop',
  'disk-writer': 'probes/disk-writer.js#diskWriter',
  'busy-node': 'probes/busy-node.js#busyNode',
  'surge-rates': 'probes/surge-rates.js#surgeRates',
  'memory-loads': 'probes/memory-loads.js#memoryLoads',
  'large-nodes': 'probes/large-nodes.js#largeNodes',
  'own-memory': 'probes/own-memory.js#ownMemory',
  binding: 'probes/kube.js#binding',
  forecast: 'probes/kube.js#forecast',
};

function checked(kind, names, known) {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`there is no ${kind} "${unknown}". Choose from: ${known.join(', ')}`);
  return names;
}

export function readOptions(args) {
  const text = { type: 'string' };
  const options = { rounds: text, only: text, out: { ...text, default: 'bench-results' } };
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  if (!/^[1-9]\d*$/.test(values.rounds ?? '1')) throw new Error('--rounds takes a whole number, 1 or more');
  const all = Object.keys(BENCHMARKS);
  const chosen = checked('benchmark', positionals.length > 0 ? positionals : all, all).map((name) => {
    const [file, member] = BENCHMARKS[name].split('#');
    return { name, isContest: file.startsWith('scenarios/'), load: async () => (await import(`./${file}`))[member] };
  });
  const only = values.only === undefined ? undefined : checked('contender', values.only.split(','), CONTENDERS);
  return { chosen, only, out: values.out, rounds: values.rounds && Number(values.rounds) };
}

// The benchmarks by name. This loads none of them, so that bad usage is refused before anything is set up.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';

const CONTENDERS = `alone unmanaged priority koordlet koordlet-quota koordlet-tuned caelus caelus-tuned
ebpf psi settled reacting`.split(/\s/);
const BENCHMARKS = {
  trainer: 'scenarios/cpu.js#trainer',
  service: 'scenarios/cpu.js#service',
  arrivals: 'scenarios/cpu.js#arrivals',
  thrash: 'scenarios/memory.js#thrash',
  surge: 'scenarios/memory.js#surge',
  'surge-burstable': 'scenarios/memory.js#surgeBurstable',
  'own-trouble': 'scenarios/memory.js#ownTrouble',
  'disk-reads': 'scenarios/disk.js#diskReads',
  'disk-writes': 'scenarios/disk.js#diskWrites',
  day: 'scenarios/day.js#day',
  pytorch: 'scenarios/pytorch.js#pytorch',
  reaction: 'probes/reaction.js#reaction',
  cost: 'probes/cost.js#cost',
  'cost-limits': 'probes/cost.js#costLimits',
  'many-cpus': 'probes/many-cpus.js#manyCpus',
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
  overcommit: 'probes/overcommit.js#overcommit',
  'own-memory': 'probes/own-memory.js#ownMemory',
  binding: 'probes/kube.js#binding',
  forecast: 'probes/forecast.js#forecast',
  ledger: 'probes/ledger.js#ledger',
};

function checked(kind, names, known) {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`there is no ${kind} "${unknown}". Choose from: ${known.join(', ')}`);
  return names;
}

function fileAt(path, flag) {
  if (path !== undefined && !existsSync(path)) throw new Error(`--${flag}: there is no ${path}`);
  return path && resolve(path);
}

/** `NAME=FOLDER`, where the folder is a checkout that has been built. */
function readBuild(text) {
  const [, name, folder] = /^([\w.-]+)=(.+)$/.exec(text) ?? [];
  if (!name || [...CONTENDERS, 'cotenant'].includes(name))
    throw new Error('--build takes a new name and a built checkout, as in release=../cotenant-0.1.0');
  return [name, fileAt(resolve(folder, 'dist/main.js'), 'build')];
}

export function readOptions(args) {
  const text = { type: 'string' };
  const options = {
    rounds: text,
    only: text,
    out: { ...text, default: 'bench-results' },
    build: { ...text, multiple: true, default: [] },
    arrivals: text,
    usage: text,
  };
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  if (!/^[1-9]\d*$/.test(values.rounds ?? '1')) throw new Error('--rounds takes a whole number, 1 or more');
  const all = Object.keys(BENCHMARKS);
  if (positionals.includes('arrivals') && !values.arrivals)
    throw new Error('the benchmark arrivals needs --arrivals FILE');
  const usual = all.filter((name) => name !== 'arrivals' || values.arrivals);
  const chosen = checked('benchmark', positionals.length > 0 ? positionals : usual, all).map((name) => {
    const [file, member] = BENCHMARKS[name].split('#');
    return { name, isContest: file.startsWith('scenarios/'), load: async () => (await import(`./${file}`))[member] };
  });
  const builds = Object.fromEntries(values.build.map(readBuild));
  const known = [...CONTENDERS, ...Object.keys(builds)];
  const only = values.only === undefined ? undefined : checked('contender', values.only.split(','), known);
  const traces = { arrivals: fileAt(values.arrivals, 'arrivals'), usage: fileAt(values.usage, 'usage') };
  return { chosen, only, builds, ...traces, out: values.out, rounds: values.rounds && Number(values.rounds) };
}

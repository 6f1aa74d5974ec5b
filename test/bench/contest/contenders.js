// Each starts on a node where YARN's containers already run, and resolves to its log and the way to stop it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { clearState, startDaemon } from '../../rigs/daemon.js';
import { MAY_SHRINK } from '../../rigs/hadoop.js';
import { DEFAULTS as CAELUS } from '../peers/caelus.js';

const PEER = fileURLToPath(new URL('../peers/main.js', import.meta.url));
const nothing = () => ({ logs: [], stop() {} });

function standingPriority({ yarn }) {
  yarn.write('cpu.idle', 1);
  const pids = yarn.children.flatMap((container) => container.pids);
  for (const pid of pids) writeFileSync(`/proc/${pid}/oom_score_adj`, '1000');
  const threads = yarn.children.flatMap((container) => container.threads);
  if (threads.length > 0) execFileSync('ionice', ['--ignore', '--class', 'idle', '--pid', ...threads.map(String)]);
  return nothing();
}

const peer =
  (name, variant) =>
  async ({ yarn, nodeMib, scenario: { usual, yarnFitsMib } }) => {
    const given = { variant, yarnPath: yarn.path, nodeMib, yarnFitsMib, usual: { cores: 0, mib: 0, ...usual } };
    const child = spawn(process.execPath, [PEER, name, JSON.stringify(given)], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const [logs, closed] = [[], once(child, 'close')];
    const lines = createInterface({ input: child.stdout }).on('line', (line) => logs.push(JSON.parse(line)));
    await Promise.race([once(lines, 'line'), closed]);
    const stop = async () => {
      child.kill();
      if ((await closed)[1] !== 'SIGTERM') throw new Error(`the re-implementation of ${name} crashed`);
    };
    return { logs, stop };
  };

const cotenant =
  (settings, sensor, main) =>
  async ({ cluster }) => {
    const daemon = await startDaemon(
      {
        'yarn.resourceManagers': [cluster.rmUrl],
        'yarn.adopt': false,
        ...MAY_SHRINK,
        ...settings,
      },
      { command: main && [process.execPath, main] },
    );
    const { name, passedOver } = (await daemon.status()).sensor;
    if (name !== sensor) throw new Error(`the sensor is ${name}, not ${sensor}: ${passedOver.join('; ')}`);
    const stop = async () => {
      await daemon.stop();
      clearState();
    };
    return { logs: daemon.logs, stop, rmCalls: async () => (await daemon.status()).yarn.calls };
  };

// By then it has looked over the containers and made its first calls, and the disks have been quiet for long enough.
const SETTLED_MS = 20_000;

async function settled(trial) {
  const agent = await cotenant({}, 'ebpf')(trial);
  await sleep(SETTLED_MS);
  return agent;
}

// Each peer tells the ResourceManager how much memory YARN may have, so fewer containers are placed.
const batchPool = ({ nodeMib, usual }) => 0.65 * nodeMib - (usual.mib ?? 0);
const caelusBudget = ({ nodeMib, usual }) =>
  Math.max(CAELUS.leastMib, (1 - CAELUS.reserveShare) * nodeMib - (usual.mib ?? 0));
const TUNED = { admitsMib: ({ yarnFitsMib = Infinity }) => yarnFitsMib, hasDiskCap: true };

export const CONTENDERS = {
  alone: { title: 'The pod alone', start: nothing },
  unmanaged: { title: 'Unmanaged', start: nothing },
  priority: { title: 'Kernel priority only', start: standingPriority },
  koordlet: { title: 'koordlet*', start: peer('koordlet'), admitsMib: batchPool },
  'koordlet-quota': { title: 'koordlet*, cfsQuota', start: peer('koordlet', 'quota'), admitsMib: batchPool },
  'koordlet-tuned': { title: 'koordlet*, tuned', start: peer('koordlet', 'tuned'), ...TUNED },
  caelus: { title: 'Caelus*', start: peer('caelus'), admitsMib: caelusBudget },
  'caelus-tuned': { title: 'Caelus*, tuned', start: peer('caelus', 'tuned'), ...TUNED },
  ebpf: { title: 'cotenant, eBPF', start: cotenant({}, 'ebpf'), isOurs: true },
  psi: { title: 'cotenant, PSI', start: cotenant({ 'cpu.sensor': 'psi' }, 'psi'), isOurs: true },
  // These run only where a scenario asks for them.
  settled: { title: 'cotenant, 20 s old', start: settled, isOurs: true, isExtra: true },
  reacting: { title: 'cotenant, cpu.prevent: false', start: cotenant({ 'cpu.prevent': false }, 'ebpf'), isExtra: true },
};

/** By name, the paths of other builds' programs. */
export function addBuilds(builds) {
  for (const [name, main] of Object.entries(builds))
    CONTENDERS[name] = { title: `cotenant, ${name}`, start: cotenant({}, 'ebpf', main) };
}

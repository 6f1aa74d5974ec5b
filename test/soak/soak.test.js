// Mixed load and churn, with a real ResourceManager, NodeManager and API server. Run it with `npm run soak`.
import assert from 'node:assert/strict';
import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup } from '../rigs/cgroups.js';
import { MAIN } from '../rigs/cli.js';
import { KubeScene } from '../rigs/kubernetes/kube-scene.js';
import { fill, limitOf } from '../rigs/memory.js';
import { ClusterScene } from '../rigs/servers/cluster-scene.js';
import { until } from '../rigs/wait.js';
import { MIX, reload } from './activities.js';
import { Dice } from './dice.js';
import { descriptorsOf, footprintAtRest, footprintOf, quantiles } from './footprint.js';
import { SoakNode } from './soak-node.js';

const SEED = process.env.COTENANT_SEED || 1;
const MINUTES = Number(process.env.COTENANT_SOAK_MINUTES || 30);
const PROBED = [process.execPath, '--expose-gc', '--import', new URL('heap-probe.js', import.meta.url).href, MAIN];
const FULL = '16 vcores, 8192 MB';
// The node is held small until pods that kept coming back for memory have missed two periods, of ten minutes at most.
const HELD_MS = 21 * 60_000;
const RECOVERY_MS = 2 * 60_000;
/**
 * From the rest after the warm-up to the rest at the end, where the node is the same again and garbage is collected.
 * A few files of YARN's own cgroup are opened at their first use, and one leaked for each reload would be more. In 30
 * minutes, a heap's bound is under 1 KiB for each pod, or 500 bytes for each scrape. Anonymous memory holds both heaps
 * and the addon's, and has as much again for malloc's holes.
 */
const MOST_GROWTH = { descriptors: 4, watches: 0, threads: 0, mainHeapMib: 1, controlHeapMib: 1, anonymousMib: 4 };
// At its peak, over the rest at the end. A nursery that is left to grow takes 32 MiB by itself.
const MOST_GARBAGE_MIB = 32;
const MUST_HAPPEN = [
  ...['pods', 'containers', 'containers finished', 'CPU bursts', 'memory claims met', 'scrapes', 'status calls'],
  ...['holds', 'policy changes', 'reloads', 'adoptions', 'CPU pressure events', 'memory pressure events'],
  ...['CPU limit changes', 'evictions', 'resizes', 'pods with droppable memory'],
];

const hadoop = new ClusterScene({ vcores: 16 });
const scene = KubeScene.forTests({ keepsCgroups: true });

/** Runs the activities side by side, each at least once. The first failure ends all of them. */
async function runPhase(name, minutes, activities, parts) {
  console.log(`${name}, for ${minutes} minutes`);
  const ending = new AbortController();
  const { signal } = ending;
  setMaxListeners(0, signal);
  const timer = setTimeout(() => ending.abort(), minutes * 60_000);
  const pause = (ms) => sleep(ms, undefined, { signal }).catch(() => {});
  const repeat = async (round, index) => {
    const dice = new Dice(SEED, `${name} ${index}`);
    try {
      do await round({ ...parts, dice, pause, isOver: () => signal.aborted });
      while (!signal.aborted);
    } finally {
      ending.abort();
    }
  };
  const failure = (await Promise.allSettled(activities.map(repeat))).find(({ status }) => status === 'rejected');
  clearTimeout(timer);
  if (failure) throw failure.reason;
}

function takingTurns() {
  let last = Promise.resolve();
  return (action) => {
    last = last.then(action, action);
    return last;
  };
}

async function rest({ daemon, node }) {
  await until('the daemon to see an empty node', async () => {
    const { cgroups, kubernetes, adoption } = await daemon.status();
    // One pod's cgroup stays throughout.
    assert.deepEqual([cgroups.pods, kubernetes.pods, adoption.containers, node.yarn.children], [1, [], 0, []]);
    return true;
  });
  return footprintAtRest(daemon);
}

async function untilFull({ daemon, node }) {
  const startMs = performance.now();
  await until('placement to open', async () => (await daemon.status()).memory.admission === 'open', HELD_MS, 1000);
  console.log(`placement opened after ${Math.round((performance.now() - startMs) / 1000)} s`);
  const isFull = async () => {
    const { cpu, offerShare, yarn, kubernetes } = await daemon.status();
    assert.deepEqual(
      [node.yarn.quotaCores, limitOf(node.yarn), cpu.limitCores, offerShare, await hadoop.size()],
      [Infinity, Infinity, null, 1, FULL],
    );
    assert.deepEqual([yarn.state, kubernetes.state], ['synced', 'connected']);
    return true;
  };
  return until('the limits and the offer to be full', isFull, RECOVERY_MS);
}

function countEvents(daemon) {
  const count = (type, holds = () => true) => daemon.events(type).filter(holds).length;
  return {
    adoptions: count('container_adopted'),
    'CPU pressure events': count('pressure_started', ({ resource }) => resource === 'cpu'),
    'memory pressure events': count('pressure_started', ({ resource }) => resource === 'memory'),
    'CPU limit changes': count('limit_changed', ({ resource }) => resource === 'cpu'),
    evictions: count('container_evicted'),
    'evictions by the RM': count('container_evicted', ({ route }) => route === 'rm'),
    resizes: count('node_resized'),
    'times out of memory': count('memory_event', ({ kind }) => kind === 'oom'),
  };
}

function printSummary({ daemon, node }, samples, rests) {
  const rounded = (row) => Object.fromEntries(Object.entries(row).map(([key, value]) => [key, +value.toFixed(2)]));
  const tenth = Math.ceil(samples.length / 10);
  const rows = [];
  for (let at = 0; at < samples.length; at += tenth) rows.push(quantiles(samples.slice(at, at + tenth), 0.5));
  console.log(`COTENANT_SEED=${SEED}. Medians of each tenth of the run, its peaks, and the node at rest:`);
  const named = Object.entries({ ...rows, peak: quantiles(samples, 1), ...rests });
  console.table(Object.fromEntries(named.map(([name, row]) => [name, rounded(row)])));
  console.table({ ...node.counts, ...countEvents(daemon) });
  const complaints = daemon.logs.filter(({ level, event }) => /warn|error/.test(level) && !event);
  for (const message of new Set(complaints.map(({ msg }) => msg))) console.log(`the daemon said: ${message}`);
}

test('without the daemon, the soak’s memory claim gets its pod OOM-killed', async () => {
  const node = new SoakNode(scene);
  await fill(node.yarn, [220, 220, 220]);
  await node.runPod('claim', {}, (container) => node.claim(container, 400).held);
  await new Cgroup('/node').remove();
  assert.equal(node.counts['pods OOM-killed'], 1);
});

test(`${MINUTES} minutes of mixed load and churn, with seed ${SEED}`, async () => {
  const node = new SoakNode(scene);
  const configFile = join(tmpdir(), 'soak.yaml');
  writeFileSync(configFile, JSON.stringify({ metrics: { harmedPods: 4 } }));
  const daemon = await scene.start(hadoop.settings, { command: PROBED, args: ['--config', configFile] });
  const parts = { hadoop: hadoop.yarn, scene, node, daemon, configFile, inTurn: takingTurns() };
  const [samples, rests, startMs] = [[], {}, performance.now()];
  const sample = async ({ pause }) => {
    samples.push({ minute: (performance.now() - startMs) / 60_000, ...footprintOf(daemon.pid) });
    await pause(1000);
  };

  try {
    await runPhase('warming up', MINUTES / 8, [...MIX, sample, reload], parts);
    // A reload closes the files that are opened at first use, so neither rest comes straight after one.
    await runPhase('warming up without reloads', MINUTES / 8, [...MIX, sample], parts);
    rests.warm = await rest(parts);
    await runPhase('with reloads', MINUTES / 4, [...MIX, sample, reload], parts);
    // A reload would free whatever the daemon's parts had leaked.
    await runPhase('without reloads', MINUTES / 2, [...MIX, sample], parts);
    await untilFull(parts);
    rests.end = await rest(parts);
  } finally {
    printSummary(parts, samples, rests);
  }

  const counts = { ...node.counts, ...countEvents(daemon) };
  const grown = Object.keys(MOST_GROWTH).filter((name) => rests.end[name] - rests.warm[name] > MOST_GROWTH[name]);
  if (quantiles(samples, 1).anonymousMib - rests.end.anonymousMib > MOST_GARBAGE_MIB) grown.push('garbage');
  if (grown.includes('descriptors')) for (const { target } of descriptorsOf(daemon.pid)) console.log(target);
  // In one, so that a long run shows all that is wrong.
  assert.deepEqual(
    {
      neverHappened: MUST_HAPPEN.filter((what) => !counts[what]),
      jobsSawEvictions: 'containers preempted' in counts || 'containers killed' in counts,
      podsOomKilled: counts['pods OOM-killed'],
      claimsLost: counts['memory claims lost'] ?? 0,
      grown,
      exitStatus: await daemon.stop(),
    },
    { neverHappened: [], jobsSawEvictions: true, podsOomKilled: 0, claimsLost: 0, grown: [], exitStatus: 0 },
  );
});

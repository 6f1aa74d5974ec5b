// What the eBPF hooks add to a switch: two processes of a pod wake each other on one CPU beside YARN, with and without the daemon.
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { clearNode, makeContainer, makePod } from '../../rigs/cgroups.js';
import { clearState, startDaemon } from '../../rigs/daemon.js';
import { LOAD, spin, startIn } from '../../rigs/loads.js';
import { percentile } from '../statistics.js';

const ROUNDS = 15;
// A wake-up and a switch.
const EVENTS_A_TURN = 2;
const cpus = /Cpus_allowed_list:\s*(.*)/.exec(readFileSync('/proc/self/status', 'utf8'))[1].split(/\D/);
const ns = (value) => `${value.toFixed(0)} ns`;

async function turnNs(pod) {
  return Number(await text(startIn(pod.container, ['taskset', '-c', cpus[0], LOAD, 'volley', 1]).stdout));
}

export async function hooks(judge) {
  const [pod, rounds] = [makePod(), []];
  spin(makeContainer(), 1, cpus.at(-1));
  for (let round = 0; round < ROUNDS; round++) {
    const bare = await turnNs(pod);
    const daemon = await startDaemon();
    const hooked = await turnNs(pod);
    const [seconds, events] = [
      await daemon.metric('cotenant_ebpf_hook_seconds_total'),
      await daemon.metric('cotenant_ebpf_hook_events_total'),
    ];
    if (!events) throw new Error('the eBPF hooks are not attached');
    rounds.push({ bare, hooked, exported: (seconds * 1e9) / events });
    await daemon.stop();
    clearState();
  }
  await clearNode();
  const all = (key) => rounds.map((round) => round[key]);
  const row = (name, key) => [name, ...[1 / ROUNDS, 0.25, 0.5].map((fraction) => ns(percentile(all(key), fraction)))];
  const addedAt = (fraction) =>
    (percentile(all('hooked'), fraction) - percentile(all('bare'), fraction)) / EVENTS_A_TURN;
  const addedNs = addedAt(0.5);
  judge('An eBPF hook, for each event', '≤ 300 ns', ns(addedNs), addedNs <= 300);
  const table = [
    ['', 'Fastest', 'Lower quartile', 'Median'],
    row('A turn, without the daemon', 'bare'),
    row('A turn, with it', 'hooked'),
    ['Added to each event', ...[1 / ROUNDS, 0.25, 0.5].map((fraction) => ns(addedAt(fraction)))],
    row('By the daemon’s own metric', 'exported'),
  ];
  return { table, results: rounds };
}

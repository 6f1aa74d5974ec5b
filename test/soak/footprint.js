// What a process holds, by the kernel's account.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../rigs/memory.js';
import { until } from '../rigs/wait.js';

const REST_SAMPLES = 50;
const REST_SAMPLE_MS = 200;

export function descriptorsOf(pid) {
  return readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      const target = readlinkSync(`/proc/${pid}/fd/${fd}`);
      const info = target === 'anon_inode:inotify' ? readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8') : '';
      return { target, watches: info.match(/^inotify /gm)?.length ?? 0 };
    } catch {
      // It has been closed meanwhile.
      return [];
    }
  });
}

export function footprintOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const field = (name) => Number(RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(status)[1]);
  const descriptors = descriptorsOf(pid);
  return {
    rssMib: field('VmRSS') / 1024,
    // The rest is the program's own files, which the kernel reads in and drops as it likes.
    anonymousMib: field('RssAnon') / 1024,
    descriptors: descriptors.length,
    watches: descriptors.reduce((sum, { watches }) => sum + watches, 0),
    threads: field('Threads'),
  };
}

/** Each figure's value at that place in its order: 0 is the least, 1 the most. */
export function quantiles(samples, place) {
  const at = Math.round(place * (samples.length - 1));
  const sorted = (name) => samples.map((sample) => sample[name]).sort((a, b) => a - b);
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, sorted(name)[at]]));
}

/** The least over some seconds, which leaves out a call in flight but never a leak. Needs heap-probe.js. */
export async function footprintAtRest(daemon) {
  const earlier = daemon.events('heap_probed').length;
  daemon.signal('SIGWINCH');
  const { mainBytes, controlBytes } = await until('the heap probe', () => daemon.events('heap_probed')[earlier]);
  const samples = [];
  while (samples.length < REST_SAMPLES) {
    samples.push(footprintOf(daemon.pid));
    await sleep(REST_SAMPLE_MS);
  }
  return { ...quantiles(samples, 0), mainHeapMib: mainBytes / MIB, controlHeapMib: controlBytes / MIB };
}

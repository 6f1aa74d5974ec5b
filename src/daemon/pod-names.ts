import type { Event } from '../model/events.js';
import type { ControlStatus } from '../model/status.js';
import type { AboutPod } from '../model/steering.js';
import { fullNameOf, type PodRoster } from '../policy/pod-roster.js';

// The control thread knows pods by their cgroups alone.

function named<One extends AboutPod>(one: One, { byCgroup }: PodRoster): One {
  const pod = byCgroup.get(one.pod);
  return pod ? { ...one, podName: fullNameOf(pod) } : one;
}

function withVerdictsNamed<Part extends { verdicts: AboutPod[] }>(part: Part, roster: PodRoster): Part {
  return { ...part, verdicts: part.verdicts.map((verdict) => named(verdict, roster)) };
}

export function nameEvent(event: Event, roster: PodRoster): Event {
  if ('verdicts' in event) return withVerdictsNamed(event, roster);
  return 'pod' in event ? named(event, roster) : event;
}

export function nameStatus({ cpu, memory, disk, ...rest }: ControlStatus, roster: PodRoster): ControlStatus {
  return {
    ...rest,
    cpu: withVerdictsNamed(cpu, roster),
    memory: memory && withVerdictsNamed(memory, roster),
    disk: { ...disk, devices: disk.devices.map((device) => withVerdictsNamed(device, roster)) },
  };
}

import { dirname } from 'node:path';
import { readFile, subtreeOf } from '../../cgroup/tree.js';
import type { Config } from '../../config/schema.js';
import { Epoll } from '../../kernel/epoll.js';
import { type Outcome, ok, warn } from '../../model/interfaces/finding.js';
import { type Hierarchies, isWithin, type Topology } from '../../model/topology.js';
import { SensorChoice } from './sensors/sensor-choice.js';

export function checkPrevention({ cpu }: Hierarchies, { yarnPath, podRoots }: Topology, config: Config): Outcome {
  if (!config.cpu.prevent) return ok('off (cpu.prevent is false)');
  const parent = dirname(yarnPath);
  // Priority only ranks siblings.
  if (podRoots.some((root) => !isWithin(root, parent) && !isWithin(parent, root))) {
    return warn(
      `YARN’s priority counts only within ${parent}, which holds no pods`,
      'put YARN’s cgroup beside the pods’ root',
    );
  }
  // v2 has no such file at the root.
  const hasIdle = subtreeOf(cpu, '/', 1).some((path) => readFile(cpu, path, 'cpu.idle') !== undefined);
  return hasIdle ? ok('the idle class (cpu.idle)') : warn('no cpu.idle, so the least weight', 'Linux 5.15 has it');
}

export function checkSensor(hierarchies: Hierarchies, topology: Topology, config: Config): Outcome {
  const epoll = new Epoll();
  const sensor = new SensorChoice(hierarchies, topology, epoll, config.cpu).sensor;
  sensor.setTopology(topology);
  const { name, passedOver } = sensor.status;
  sensor.close();
  epoll.close();
  if (passedOver.length === 0) return ok(name);
  return warn(
    name === 'none' ? 'none: only prevention and the offer work' : `${name}, which reacts more slowly`,
    passedOver.join('; '),
  );
}

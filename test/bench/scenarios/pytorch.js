// A real PyTorch loop with a data loader, beside a real Spark job. Both outlive a trial, so both are warm.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { PYTHON } from '../../../scripts/setup/pytorch.js';
import { Cgroup, makePod } from '../../rigs/cgroups.js';
import { submitSparkChurn } from '../../rigs/cluster/frameworks.js';
import { startIn } from '../../rigs/loads.js';
import { until } from '../../rigs/wait.js';
import { nowMs } from '../statistics.js';

const WATCH_MS = 6000;

function signal(cgroups, name) {
  for (const pid of cgroups.flatMap(({ pids }) => pids)) process.kill(pid, name);
}

export const pytorch = {
  title: 'PyTorch beside Spark',
  unit: 'tasks/s',
  rounds: 4,
  usual: { cores: 1.2, mib: 500 },
  targets: { 'Step time': 0.05, 'Over its CPU time': 0.05 },
  needsCluster: true,
  workOf: ({ tasksPerSecond }) => tasksPerSecond,
  async setUp(stage) {
    const yarn = Cgroup.make('/hadoop-yarn');
    stage.admitTo(yarn);
    const [spark, { container }, steps] = [submitSparkChurn(stage.cluster), makePod(), []];
    const { stdout } = startIn(container, [PYTHON, fileURLToPath(new URL('train.py', import.meta.url))]);
    createInterface({ input: stdout }).on('line', (line) => steps.push(line.split(' ').map(Number)));
    await until('PyTorch to warm up', () => steps.length > 50, 180_000);
    signal([container], 'SIGSTOP');
    await spark.client.until('Spark to warm up', () => spark.tasks() > 100, 300_000);
    return { spark, container, steps, stage, yarn };
  },
  async run(trial, { spark, container, steps }) {
    await until('Spark’s driver and executors', () => trial.living.length === 3);
    if (trial.isAlone) signal(trial.living, 'SIGSTOP');
    await trial.startAgent();
    signal([container], 'SIGCONT');
    trial.disturb();
    const [startMs, tasks] = [nowMs(), spark.tasks()];
    await trial.watch(() => sleep(WATCH_MS));
    const tasksPerSecond = ((spark.tasks() - tasks) * 1e3) / (nowMs() - startMs);
    const taken = steps.filter(([atMs]) => atMs >= startMs);
    const [wallMs, cpuMs] = [0, 1].map((clock) => taken.at(-1)[clock] - taken[0][clock]);
    signal([container], 'SIGSTOP');
    signal(trial.living, 'SIGCONT');
    // The second is free of swings in the CPU's speed, and so of any harm through shared caches too.
    const costs = { 'Step time': wallMs / (taken.length - 1), 'Over its CPU time': wallMs / cpuMs };
    return { costs, tasksPerSecond };
  },
  async tearDown({ spark, stage, yarn }) {
    stage.turnAway();
    await spark.client.kill();
    await until('Spark to end', async () => {
      for (const container of yarn.children) container.kill();
      return (await stage.cluster.node()).usedMemoryMB === 0;
    });
  },
};

// Real Spark and MapReduce jobs. Each may fail nothing: one failure that is counted against it ends it.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installedHadoop } from '../../../scripts/setup/hadoop.js';
import { installedSpark } from '../../../scripts/setup/spark.js';
import { flagsFor, Jvm } from '../hadoop/jvm.js';

const BOUND = 30_000;
/** Of every container, masters included. */
export const CONTAINER = { vcores: 1, memory: '1Gi' };
/** For the cluster. */
export const SHUFFLE = {
  'yarn.nodemanager.aux-services': 'mapreduce_shuffle',
  'yarn.nodemanager.aux-services.mapreduce_shuffle.class': 'org.apache.hadoop.mapred.ShuffleHandler',
};
export const EXPECTED_SUMS = Array.from({ length: 10 }, (_, digit) => {
  const count = BOUND / 10;
  return `${digit}\t${count * digit + 5 * count * (count - 1)}`;
});

// Spark sets the heap itself, and refuses to be given one.
const containerFlags = (confDir) => flagsFor(confDir).filter((flag) => !/^-Xm[sx]/.test(flag));

class Sums {
  #dir;
  #tasksAtOnce;

  constructor(yarn, tasksAtOnce, launchIn) {
    this.#tasksAtOnce = tasksAtOnce;
    this.#dir = yarn.newJobDir();
    mkdirSync(this.#dir);
    this.client = new Jvm({ dir: this.#dir, confDir: yarn.confDir, ...launchIn(this.#dir) });
  }

  /** The job then has every container that it wants, and its tasks spin until `finish`. */
  untilItsTasksRun(timeoutMs) {
    const arrived = () => readdirSync(this.#dir).filter((name) => name.startsWith('arrived-')).length;
    return this.client.until('the tasks', () => arrived() >= this.#tasksAtOnce, timeoutMs);
  }

  /**
   * Each task then works for `taskMs` of CPU time. `lost` has `failed` or `killed` for each that did not succeed, as
   * the framework counts it.
   */
  async finish(taskMs = 0) {
    writeFileSync(join(this.#dir, 'opening'), String(taskMs));
    renameSync(join(this.#dir, 'opening'), join(this.#dir, 'open'));
    await this.client.succeed();
    const linesOf = (name) => readFileSync(join(this.#dir, name), 'utf8').split('\n').filter(Boolean);
    return { sums: linesOf('sums').sort(), lost: linesOf('lost') };
  }
}

/** A driver and two executors. */
export function sparkSubmit(yarn, dir, [mainClass, ...args], more) {
  const { jars, jobJar } = installedSpark();
  const flags = containerFlags(yarn.confDir).join(' ');
  const settings = {
    'yarn.jars': `local:${jars}`,
    'yarn.stagingDir': `file://${dir}`,
    'yarn.maxAppAttempts': 1,
    'yarn.report.interval': '200ms',
    'yarn.scheduler.heartbeat.interval-ms': 200,
    'task.maxFailures': 1,
    'executor.maxNumFailures': 1,
    'executor.instances': 2,
    'executor.memory': '512m',
    'executor.extraJavaOptions': flags,
    'driver.memory': '512m',
    'driver.extraJavaOptions': flags,
    'ui.enabled': false,
    ...more,
  };
  return {
    mainClass: 'org.apache.spark.deploy.SparkSubmit',
    classpath: [jars],
    args: [
      ...['--master', 'yarn', '--deploy-mode', 'cluster', '--class', mainClass],
      ...Object.entries(settings).flatMap(([key, value]) => ['--conf', `spark.${key}=${value}`]),
      ...[jobJar, dir, ...args],
    ],
  };
}

/** `settings` are Spark's, without their prefix. */
export function submitSpark(yarn, { executorHeap = '512m', executors = 2, tasks = 6, settings } = {}) {
  const more = { 'executor.memory': executorHeap, 'executor.instances': executors, ...settings };
  return new Sums(yarn, executors, (dir) => sparkSubmit(yarn, dir, ['SparkSums', BOUND, tasks], more));
}

/** For benchmarks: a job without end, which replaces the executors that it loses. */
export function submitSparkChurn(yarn) {
  const dir = yarn.newJobDir();
  const settings = {
    'task.maxFailures': 100,
    'executor.maxNumFailures': 100,
    'yarn.report.interval': '1h',
    'yarn.scheduler.heartbeat.interval-ms': 3000,
  };
  const client = new Jvm({ dir, confDir: yarn.confDir, ...sparkSubmit(yarn, dir, ['SparkChurn'], settings) });
  return { client, tasks: () => statSync(join(dir, 'tasks')).size };
}

/** One executor sorts `mebibytes`, which are written as they are, as data that does not compress would be. */
export function submitSparkSort(yarn, mebibytes) {
  const dir = yarn.newJobDir();
  const settings = {
    'executor.instances': 1,
    'shuffle.compress': false,
    'shuffle.spill.compress': false,
    'yarn.report.interval': '1s',
  };
  const client = new Jvm({ dir, confDir: yarn.confDir, ...sparkSubmit(yarn, dir, ['SparkSort', mebibytes], settings) });
  return {
    started: () => client.until('the sort to start', () => existsSync(join(dir, 'started'))),
    async finish() {
      await client.succeed();
      const [bytes, spilledBytes, tookMs] = readFileSync(join(dir, 'result'), 'utf8').split(' ').map(Number);
      return { bytes, spilledBytes, tookMs };
    },
  };
}

/** A master, some maps and a reduce. */
export function submitMapReduce(yarn, { memoryMb = 1024, maps = 3, mapsAtOnce = maps, settings: more } = {}) {
  const flags = [...containerFlags(yarn.confDir), '-Xmx256m'].join(' ');
  const settings = (dir) => ({
    'mapreduce.framework.name': 'yarn',
    'mapreduce.application.classpath': installedHadoop().classpath.join(','),
    'mapreduce.am.max-attempts': 1,
    'mapreduce.client.completion.pollinterval': 200,
    'mapreduce.job.reduce.slowstart.completedmaps': 1,
    'mapreduce.task.io.sort.mb': 10,
    'yarn.app.mapreduce.am.staging-dir': join(dir, 'staging'),
    'yarn.app.mapreduce.am.resource.mb': memoryMb,
    'yarn.app.mapreduce.am.command-opts': flags,
    'yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms': 200,
    ...Object.fromEntries(
      ['map', 'reduce'].flatMap((task) => [
        [`mapreduce.${task}.maxattempts`, 1],
        [`mapreduce.${task}.speculative`, false],
        [`mapreduce.${task}.memory.mb`, memoryMb],
        [`mapreduce.${task}.java.opts`, flags],
      ]),
    ),
    'mapreduce.job.running.map.limit': mapsAtOnce,
    ...more,
  });
  return new Sums(yarn, mapsAtOnce, (dir) => ({
    mainClass: 'MapReduceSums',
    args: [...Object.entries(settings(dir)).flatMap(([key, value]) => ['-D', `${key}=${value}`]), dir, BOUND, maps],
  }));
}

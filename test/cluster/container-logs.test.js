// What a job's owner finds with `yarn logs`.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { describe, test } from 'node:test';
import { FRAMEWORKS, mastersNode, useCluster } from '../rigs/cluster/cluster-trials.js';
import { EXPECTED_SUMS } from '../rigs/cluster/frameworks.js';
import { LOAD } from '../rigs/loads.js';
import { until } from '../rigs/wait.js';

const STARVED =
  /UTC {2}It was slowed, until .* UTC.*\n(?: {2}For .*\n)* {2}For .* it was starved of CPU, because pods came first/;
const PREEMPTED = /UTC {2}The ResourceManager was asked to preempt it, because it was starved.*\n.*count no failure/;

const logRootOf = ({ confDir }) => confDir.replace(/conf$/, 'nodemanager/logs');

/** Each container's cotenant.log in the output of `yarn logs`. */
function filesIn(output) {
  const sections = output.split(/^Container: /m).filter((one) => one.includes('LogType:cotenant.log'));
  return new Map(sections.map((one) => [one.split(' ')[0], /LogContents:\n(.*?)\nEnd of LogType/s.exec(one)[1]]));
}

describe('with log aggregation on', () => {
  const scene = useCluster({ aggregatesLogs: true });

  test('yarn logs says why one Spark executor was starved, and why another was preempted', async (t) => {
    const job = FRAMEWORKS.Spark(scene.yarn, { atOnce: 3 });
    await job.untilItsTasksRun(300_000);
    const [{ id: application }] = await scene.yarn.applications();
    const executorsOn = (node) => {
      const dir = join(logRootOf(node), application);
      return existsSync(dir) ? readdirSync(dir).filter((id) => !id.endsWith('_000001')) : [];
    };
    const master = await mastersNode(scene);
    const [evicting, starving] = [...scene.nodes.filter((node) => node !== master), master].filter(
      (node) => executorsOn(node).length > 0,
    );
    const [starved] = executorsOn(starving);
    await scene.each((node) => node.startDaemon({ 'eviction.starved': node === evicting }));

    starving.takeCpu();
    const file = join(logRootOf(starving), application, starved, 'cotenant.log');
    await until('the file, while the starvation lasts', () => STARVED.test(readFileSync(file, 'utf8')), 120_000, 250);
    await starving.freeCpu();
    evicting.takeCpu();
    const [{ container: preempted }] = await until(
      'a preemption',
      () => evicting.daemon.events('container_evicted').length > 0 && evicting.daemon.events('container_evicted'),
      120_000,
    );
    await evicting.freeCpu();
    // Or its task might finish before the NodeManager hears of the preemption.
    await until('its end', () => !evicting.yarnCgroup.children.some(({ path }) => basename(path) === preempted));
    const { sums, lost } = await job.finish();
    assert.deepEqual([sums, [...new Set(lost)]], [EXPECTED_SUMS, ['killed']]);

    const files = filesIn(await scene.yarn.logs(application, '-log_files', 'cotenant.log'));
    for (const text of files.values()) t.diagnostic(text);
    assert.match(files.get(starved), STARVED);
    assert.doesNotMatch(files.get(starved), /preempt/);
    assert.match(files.get(preempted), PREEMPTED);
    for (const { pod, daemon } of scene.nodes) {
      assert.ok(![...files.values()].some((text) => text.includes(basename(pod.path))));
      assert.deepEqual(daemon.said(/cotenant\.log/), []);
    }
  });

  test('a job that points its log directory and the file elsewhere gets nothing written there', async () => {
    const [node] = scene.nodes;
    const outside = join(tmpdir(), 'outside');
    mkdirSync(outside);
    writeFileSync(join(outside, 'secret'), 'secret');
    const tricks = [
      `rm -r "$LOG_DIRS"; ln -s ${outside} "$LOG_DIRS"`,
      `ln -s ${outside}/secret "$LOG_DIRS/cotenant.log"; ln ${outside}/secret "$LOG_DIRS/cotenant.2.log"`,
    ];
    const jobs = [];
    for (const trick of tricks) {
      const job = await scene.yarn.submit();
      scene.jobs.push(job);
      jobs.push(job);
      job.request({ command: `${trick}; LOG_DIRS=${outside} exec ${LOAD} spin 1`, memoryMb: 1024, host: node.host });
      await until('the container', () => job.started.length > 0);
    }
    const [linked, planted] = jobs.map(({ id, started }) => join(logRootOf(node), id, started[0].id));
    await until('the links', () => existsSync(join(linked, 'secret')) && existsSync(join(planted, 'cotenant.2.log')));
    const daemon = await node.startDaemon({ 'eviction.starved': false });
    node.takeCpu();
    await until(
      'the next name',
      () => STARVED.test(readFileSync(join(planted, 'cotenant.3.log'), 'utf8')),
      120_000,
      250,
    );
    await until(
      'the warning',
      () => daemon.said(/cotenant\.log cannot be written.*a link or a file stands/).length > 0,
    );
    assert.deepEqual([readdirSync(outside), readFileSync(join(outside, 'secret'), 'utf8')], [['secret'], 'secret']);
  });
});

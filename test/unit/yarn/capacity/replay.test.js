// Traces of format 2, which hold the steps of the capacity plan.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { lineOf, parseTrace } from '../../../../dist/trace/format.js';
import { STATE_VERSION, TRACE_VERSION } from '../../../../dist/trace/model.js';
import { replay } from '../../../../dist/trace/replay.js';
import { cotenant } from '../../../rigs/cli.js';
import { FORMAT_1 } from '../../../rigs/traces.js';
import { check, mangled } from '../../properties.js';
import { scratch } from '../../scratch.js';
import { histories, live, scenes } from './histories.js';
import { BackloggedNode } from './model-backlog.js';
import { withNeighbours, YarnNode } from './model-capacity.js';

const OLD = parseTrace(readFileSync(FORMAT_1, 'utf8'));
const HEADER = { ...OLD.header, version: TRACE_VERSION, stateVersion: STATE_VERSION, config: {} };
const textOf = (records) => [HEADER, ...records].map(lineOf).join('');

/** A node that is starved for 40 s, in which an executor is asked to leave and then preempted. */
function starvedNode() {
  const node = withNeighbours(new YarnNode(), 65_540, 65_540).start(1, 2048, { canDecommission: true });
  for (let forMs = 5000; forMs <= 40_000; forMs += 5000) {
    node.wish({ cpuShare: 0.01, starvation: { forMs, jvms: 10 } }).round(5000);
  }
  assert.deepEqual(node.preempted, ['c1']);
  return node;
}

test('every step of any history is reproduced from its trace, with all checkpoints or with none', () => {
  check(
    fc.property(scenes, histories, (scene, history) => {
      const { steps } = live(scene, history);
      for (const records of [steps, steps.map(({ checkpoint: _, ...rest }) => rest)]) {
        const expected = { steps: steps.length, differingSteps: 0, differences: [], skippedSteps: 0 };
        assert.deepEqual(replay(parseTrace(textOf(records))), expected);
      }
    }),
    100,
  );
});

test('replay reproduces a move, shows that eviction.starved decides it, and report opens the trace', async (t) => {
  const { steps, events } = starvedNode();
  const cwd = scratch(t, { trace: textOf([...steps, ...events.map((event) => ({ type: 'event', atMs: 0, event }))]) });
  const same = await cotenant(['replay', 'trace'], { cwd });
  assert.deepEqual([same.stderr, same.stdout], ['', 'trace\nthe replay reproduces all 8 steps\n']);
  const { stdout } = await cotenant(['replay', 'trace', '--set', 'eviction.starved=false'], { cwd });
  assert.match(stdout, /capacity decommission +c1 +none/);
  assert.match(stdout, /capacity preempt +c1 +none/);
  assert.equal((await cotenant(['report', 'trace', '--output', 'page.html'], { cwd })).status, 0);
  assert.match(readFileSync(join(cwd, 'page.html'), 'utf8'), /c1/);
});

test('replay reproduces an overcommit, and shows what the key would have offered where it was off', async (t) => {
  const { steps } = new BackloggedNode().run(200_000).growOver(60_000).run(60_000);
  assert.ok(steps.some(({ decision }) => decision.reason === 'overcommit'));
  assert.equal(replay(parseTrace(textOf(steps))).differingSteps, 0);
  const cwd = scratch(t, { trace: textOf(new BackloggedNode({ ceiling: 1 }).run(100_000).steps) });
  const { stdout } = await cotenant(['replay', 'trace', '--set', 'memory.overcommit=150%'], { cwd });
  assert.match(stdout, /capacity offer .*65536.* .*80896/);
});

test('where another configuration needs containers that were not recorded, the replay says so', async (t) => {
  const cwd = scratch(t, { trace: textOf(starvedNode().steps) });
  const { stdout } = await cotenant(['replay', 'trace', '--set', 'eviction.grace=1s'], { cwd });
  assert.match(stdout, /capacity preempt +none +perhaps; the trace lists no containers here/);
});

test('a capacity step that is mangled loses only itself', () => {
  const { steps } = starvedNode();
  const last = JSON.parse(lineOf(steps.find(({ decision }) => decision.preempt.length > 0)));
  check(
    fc.property(mangled(last), (spoilt) => {
      const trace = parseTrace(textOf([spoilt, ...steps]));
      const { steps: replayed, differingSteps } = replay(trace);
      assert.ok(replayed >= steps.length && differingSteps <= 1);
    }),
    500,
  );
});

test('a trace of format 1 is reproduced but for a disk’s cap and two first cuts of the CPU, although its checkpoints are of no use', () => {
  assert.deepEqual([OLD.header.version, OLD.header.stateVersion < STATE_VERSION], [1, true]);
  // The search for a disk's cap is not that release's, and that took too little off for the other pods at a pod's start.
  // So these stretches differ, and nothing else may.
  const cap = { stream: 'disk vda', decision: 'capBytesPerSecond', recorded: 82_656_995, replayed: 87_586_043 };
  const cut = { stream: 'cpu', decision: 'limitCores' };
  const differences = [
    {
      ...cut,
      recorded: 1.2656910861372108,
      replayed: 1.1446119731690318,
      fromMs: 1086500.507235,
      toMs: 1086786.040612,
      steps: 8,
    },
    {
      ...cut,
      recorded: 1.2874177516062248,
      replayed: 1.2673933146978233,
      fromMs: 1087220.303549,
      toMs: 1087836.684272,
      steps: 17,
    },
    { ...cap, fromMs: 1088314.754698, toMs: 1090283.416461, steps: 12 },
  ];
  assert.deepEqual(replay(OLD), { steps: 207, differingSteps: 37, differences, skippedSteps: 0 });
});

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { copyProject, PROJECT, scratch } from './scratch.js';

/** Each may import those before it. */
const LAYERS =
  'model kernel http config host cgroup journal yarn ceilings kube resources ledger telemetry trace daemon cli'.split(
    ' ',
  );

const plain = (target) => `import { x } from '${target}';`;
const FORMS = [
  (target) => `import type { X } from '${target}';`,
  (target) => `import '${target}';`,
  (target) => `export * from '${target}';`,
  (target) => `await import('${target}');`,
];

/** The lines of a file in `layer`, `depth` folders down, each with whether it is allowed. */
function linesFor(layer, { depth = 0, isPure = layer === 'model', isMetrics = false } = {}) {
  const up = '../'.repeat(depth + 1);
  const mayImport = (other) => LAYERS.indexOf(other) < LAYERS.indexOf(layer) && (!isPure || other === 'model');
  const others = LAYERS.filter((other) => other !== layer);
  return [
    [plain('./sibling.js'), true],
    ...others.map((other) => [plain(`${up}${other}/a.js`), mayImport(other)]),
    ...others.filter((other) => !mayImport(other)).map((other) => [plain(`./${up}${other}/deep/a.js`), false]),
    [plain(`${up}main.js`), false],
    ...['node:fs', 'fs', 'node:fs/promises', 'pino'].map((name) => [plain(name), !isPure]),
    ...['prom-client', 'prom-client/lib/registry.js'].map((name) => [plain(name), isMetrics]),
    ...FORMS.map((form) => [form('prom-client'), isMetrics]),
  ];
}

/** For a file of the CPU's. `up` leads to `resources`. */
const siblingLines = (up) => [
  [plain(`${up}memory/model.js`), false],
  [plain(`${up}disk/writer/files.js`), false],
  [plain(`${up}index.js`), false],
];

test('the linter rejects exactly the imports that the design forbids', (t) => {
  const cases = [
    ...LAYERS.map((layer) => [`src/${layer}/probe.ts`, linesFor(layer)]),
    ['src/model/timing/probe.ts', [...linesFor('model', { depth: 1 }), [plain('../units.js'), true]]],
    ['src/telemetry/metrics.ts', linesFor('telemetry', { isMetrics: true })],
    [
      'src/resources/cpu/probe.ts',
      [...linesFor('resources', { depth: 1 }), ...siblingLines('../'), [plain('../resource.js'), true]],
    ],
    [
      'src/resources/cpu/sensors/probe.ts',
      [...linesFor('resources', { depth: 2 }), ...siblingLines('../../'), [plain('../policy/step.js'), true]],
    ],
    [
      'src/resources/cpu/policy/probe.ts',
      [
        ...linesFor('resources', { depth: 2, isPure: true }),
        ...siblingLines('../../'),
        [plain('../model.js'), true],
        [plain('../driver.js'), false],
      ],
    ],
    [
      'src/resources/cpu/model.ts',
      [...linesFor('resources', { depth: 1, isPure: true }), [plain('./driver.js'), false]].slice(1),
    ],
    ['src/yarn/capacity/policy/probe.ts', linesFor('yarn', { depth: 2, isPure: true })],
    ['src/ceilings/policy/probe.ts', linesFor('ceilings', { depth: 1, isPure: true })],
    [
      'src/main.ts',
      [
        [plain('./cli/a.js'), true],
        [plain('prom-client'), false],
      ],
    ],
  ];
  const sources = cases.map(([file, lines]) => [file, lines.map(([line]) => line).join('\n')]);
  const cwd = copyProject(scratch(t, Object.fromEntries(sources)), ['biome.json', '.gitignore']);
  const args = ['lint', '--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none', 'src'];
  const { stdout } = spawnSync(join(cwd, 'node_modules/.bin/biome'), args, { cwd, encoding: 'utf8' });
  const errors = stdout.matchAll(/^::error title=lint\/style\/noRestrictedImports,file=.*?(src\/[^,]+),line=(\d+)/gm);
  const rejected = new Set([...errors].map(([, file, line]) => `${file}:${line}`));
  const wrong = cases.flatMap(([file, lines]) =>
    lines.flatMap(([line, allowed], index) =>
      allowed === rejected.has(`${file}:${index + 1}`) ? `${file} ${allowed ? 'rejects' : 'allows'} ${line}` : [],
    ),
  );
  assert.deepEqual(wrong, []);
});

test('every folder of src/ has a rule', () => {
  const unruled = readdirSync(join(PROJECT, 'src')).filter((name) => name !== 'main.ts' && !LAYERS.includes(name));
  assert.deepEqual(unruled, []);
});

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { copyProject, PROJECT, scratch } from './scratch.js';

const ADAPTERS = ['cgroup', 'host', 'yarn', 'kube', 'network', 'state', 'telemetry'];
const FOUNDATIONS = ['policy', 'config', 'kernel', 'http'];
/** Each folder, and the others that it may import. */
const ALLOWED = {
  cli: ['daemon', ...ADAPTERS, ...FOUNDATIONS, 'model'],
  daemon: [...ADAPTERS, ...FOUNDATIONS, 'model'],
  ...Object.fromEntries(ADAPTERS.map((name) => [name, [...FOUNDATIONS, 'model']])),
  ...Object.fromEntries(FOUNDATIONS.map((name) => [name, ['model']])),
  model: [],
};
const FOLDERS = Object.keys(ALLOWED);

const plain = (target) => `import { x } from '${target}';`;
const FORMS = [
  (target) => `import type { X } from '${target}';`,
  (target) => `import '${target}';`,
  (target) => `export * from '${target}';`,
  (target) => `await import('${target}');`,
];

/** The lines of a file in `folder`, each with whether it is allowed. */
function linesFor(folder, isMetrics) {
  const others = FOLDERS.filter((other) => other !== folder);
  const isPure = folder === 'policy' || folder === 'model';
  return [
    [plain('./sibling.js'), true],
    ...others.map((other) => [plain(`../${other}/a.js`), ALLOWED[folder].includes(other)]),
    ...others
      .map((other) => [plain(`./../${other}/deep/a.js`), ALLOWED[folder].includes(other)])
      .filter(([, ok]) => !ok),
    [plain('../main.js'), false],
    ...['node:fs', 'fs', 'node:fs/promises', 'pino'].map((name) => [plain(name), !isPure]),
    ...['prom-client', 'prom-client/lib/registry.js'].map((name) => [plain(name), isMetrics]),
    ...FORMS.map((form) => [form('prom-client'), isMetrics]),
  ];
}

test('the linter rejects exactly the imports that the design forbids', (t) => {
  const cases = [
    ...FOLDERS.map((folder) => [`src/${folder}/probe.ts`, linesFor(folder, false)]),
    ['src/telemetry/metrics.ts', linesFor('telemetry', true)],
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
  const unruled = readdirSync(join(PROJECT, 'src')).filter((name) => name !== 'main.ts' && !FOLDERS.includes(name));
  assert.deepEqual(unruled, []);
});

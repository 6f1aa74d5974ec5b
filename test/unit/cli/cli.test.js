import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { COMMANDS } from '../../../dist/cli/commands.js';
import { usageOf } from '../../../dist/cli/help.js';
import { loadConfig, NO_FILE } from '../../../dist/config/load.js';
import { cotenant } from '../../rigs/cli.js';
import { copyProject, PROJECT, scratch } from '../scratch.js';

const FILES = {
  'good.yaml': 'mode: observe\nlisten: "[::1]:80"\nyarn:\n  capacity: { vcores: 8, memory: 16Gi }\n',
  'bad.yaml': 'mode: observe\ncpu:\n  prevnt: false\n  floor: lots\n',
  'blank.yaml': 'mode:\n',
};
const GOOD = ['config', '--config', 'good.yaml'];

test('config prints the file’s own shape with its sources, as YAML or JSON', async (t) => {
  const cwd = scratch(t, FILES);
  const args = [...GOOD, '--set', 'cpu.prevent=false', '--set=cpu.floor=10%'];
  const [yaml, json] = await Promise.all([cotenant(args, { cwd }), cotenant([...args, '--json'], { cwd })]);
  assert.deepEqual([yaml.status, yaml.stderr, json.status, json.stderr], [0, '', 0, '']);
  const { mode, cpu, yarn, sources } = JSON.parse(json.stdout);
  assert.deepEqual([mode, cpu.prevent, cpu.floor], ['observe', false, '10%']);
  assert.deepEqual(yarn.capacity, { vcores: 8, memory: '16Gi' });
  assert.deepEqual(
    ['yarn.capacity.memory', 'cpu.floor', 'stateDir'].map((key) => sources[key]),
    ['good.yaml:4', '--set', 'default'],
  );
  assert.deepEqual(parse(yaml.stdout), JSON.parse(json.stdout));
});

for (const flags of [[], ['--json']]) {
  test(`what ${['config', ...flags].join(' ')} prints reads back`, async (t) => {
    const cwd = scratch(t, FILES);
    const first = await cotenant([...GOOD, ...flags], { cwd });
    writeFileSync(join(cwd, 'printed'), first.stdout);
    const second = await cotenant(['config', '--config', 'printed'], { cwd });
    assert.equal(second.status, 0, second.stderr);
    assert.deepEqual({ ...parse(second.stdout), sources: null }, { ...parse(first.stdout), sources: null });
  });
}

test('warnings stay out of the data', async (t) => {
  const { stdout, stderr } = await cotenant(['config', '--json', '--config=blank.yaml'], { cwd: scratch(t, FILES) });
  assert.equal(JSON.parse(stdout).mode, 'enforce');
  assert.match(stderr, /blank\.yaml:1: mode has no value/);
});

test('config works without the addon', async (t) => {
  const cwd = copyProject(scratch(t, FILES), ['dist', 'package.json']);
  const { status, stdout, stderr } = await cotenant(GOOD, { cwd, main: join(cwd, 'dist/main.js') });
  assert.equal(status, 0, stderr);
  assert.equal(parse(stdout).mode, 'observe');
});

const BAD_FILE =
  /^cotenant: bad\.yaml:3: cpu\.prevnt: .*cpu\.prevent\ncotenant: bad\.yaml:4: cpu\.floor: expected a perc/;
for (const [args, expected] of [
  [['config', '--config', 'bad.yaml'], BAD_FILE],
  [['check', '--json', '--config', 'bad.yaml'], BAD_FILE],
  [['config', '--config', 'absent.yaml'], /absent\.yaml: cannot be read/],
  [['config', '--config', '.'], /cannot be read/],
  [['config', '--config', '/dev/zero'], /over 1 MiB/],
  [['config', '--config', ''], /--config: expected a file/],
  [[...GOOD, '--config', 'blank.yaml'], /--config is given more than once/],
  [['config', '--config'], /--config/],
  [[], /^Usage:/],
  [['confg'], /unknown command "confg"; the nearest is "config"/],
  [['config', '--jsno'], /--jsno.*see "cotenant config --help"/],
  [['help', 'holds'], /the nearest is "hold"/],
  [['mode', 'enforced'], /mode: expected one of .*; write enforce/],
  [['config', '--dry-run'], /config does not take --dry-run/],
  [['config', 'good.yaml'], /config does not take "good\.yaml"/],
]) {
  test(`exits 2 for: cotenant ${args.join(' ')}`, async (t) => {
    const { status, stdout, stderr } = await cotenant(args, { cwd: scratch(t, FILES) });
    assert.deepEqual([status, stdout], [2, '']);
    assert.match(stderr, expected);
    assert.doesNotMatch(stderr, /^\s+at /m);
  });
}

test('--help lists the commands, and --version is the package’s', async () => {
  const [help, version] = await Promise.all([cotenant(['--help']), cotenant(['--version'])]);
  assert.deepEqual([help.status, version.status], [0, 0]);
  for (const name of ['run', 'check', 'config', 'status', 'restore'])
    assert.match(help.stdout, RegExp(`^  ${name} `, 'm'));
  assert.equal(version.stdout.trim(), JSON.parse(readFileSync(join(PROJECT, 'package.json'))).version);
});

test('a command’s help is shown in either way, even while the configuration is broken', async (t) => {
  const cwd = scratch(t, FILES);
  for (const args of [
    ['hold', '-h', '--config', 'bad.yaml'],
    ['help', 'hold'],
  ]) {
    const { status, stdout } = await cotenant(args, { cwd });
    assert.equal(status, 0);
    assert.match(stdout, /^Usage: cotenant hold .*\n {2}--for TIME +How long.*\n {2}cotenant hold --cpu/s);
  }
});

test('each command’s help has an example, which uses only its own flags and real settings', () => {
  for (const [name, entry] of COMMANDS) {
    const help = usageOf(name, entry);
    const examples = help.match(RegExp(`^  cotenant ${name}\\b.*`, 'gm')).join(' ');
    for (const flag of examples.match(/--[\w-]+/g) ?? []) assert.match(help, RegExp(`^  ${flag} `, 'm'));
    loadConfig(NO_FILE, examples.match(/(?<=--set )\S+/g) ?? [], { readsHadoop: false });
  }
});

// The completions, in the real shells.
import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { completions } from '../../scripts/package/completions.js';
import { write } from '../../scripts/package/files.js';
import { MAIN } from '../rigs/cli.js';
import { run } from '../rigs/packages/roots.js';

const DIR = mkdtempSync(join(tmpdir(), 'completions-'));
const FILES = completions(run(process.execPath, MAIN, '--help'));
write(DIR, { ...FILES, 'work/night.jsonl': '' });
write(DIR, { 'bin/cotenant': '' }, 0o755);
const [BASH, ZSH, FISH] = Object.keys(FILES).map((path) => join(DIR, path));
const ENV = ['-C', join(DIR, 'work'), `HOME=${DIR}`, `PATH=${DIR}/bin:/usr/bin:/bin`];
const shell = (...argv) => run('env', ...ENV, 'timeout', '60', ...argv);

/** Each gives what the last word of the line becomes. */
const SHELLS = {
  bash: (line) =>
    shell(
      'bash',
      '-c',
      `. ${BASH}; COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _cotenant
      echo "\${COMPREPLY[*]:-$(compgen -f -- "\${COMP_WORDS[-1]}")}"`,
    ),
  // zsh completes only at a terminal.
  zsh: (line) =>
    shell(
      'zsh',
      '-fc',
      `zmodload zsh/zpty; zpty z zsh -fi
      zpty -w z 'fpath=(${dirname(ZSH)} $fpath); autoload compinit; compinit -uD; cotenant() { echo "<<$@[-1]>""> done" }'
      zpty -w z $'${line}\\t'; zpty -r z text '*>> done*'; echo \${\${text##*<<}%%>>*}`,
    ),
  fish: (line) => shell('fish', '-c', `source ${FISH}; complete -C '${line}' | cut -f1`),
};
const CASES = {
  'cotenant sta': 'status',
  'cotenant hold --rel': '--release',
  'cotenant --config x restore --thr': '--throttle-only',
  'cotenant mode enf': 'enforce',
  'cotenant replay nig': 'night.jsonl',
  'cotenant check --config nig': 'night.jsonl',
};

for (const [name, complete] of Object.entries(SHELLS)) {
  test(`${name} completes commands, flags, modes and files`, () => {
    assert.deepEqual(Object.fromEntries(Object.keys(CASES).map((line) => [line, complete(line).trim()])), CASES);
  });
}

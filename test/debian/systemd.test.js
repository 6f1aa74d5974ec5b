import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { tryUnit } from './unit-trial.js';

const UNIT = 'deploy/systemd/cotenant.service';

test('the unit starts in the mode observe, reloads and throttles', () => tryUnit(2));

test('systemd rates its exposure under 4 of 10', () => {
  const args = ['security', '--offline=true', '--threshold=40', UNIT];
  assert.match(execFileSync('systemd-analyze', args, { encoding: 'utf8' }), /Overall exposure level.*OK/);
});

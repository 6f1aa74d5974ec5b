import { test } from 'node:test';
import { tryUnit } from './unit-trial.js';

test('the unit follows the rules for a crash, a hang, an upgrade and a stop', () => tryUnit(Infinity));

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { plot } from '../../bench/plot.js';

const spread = (mean) => ({ mean, least: mean, most: mean });

test('the plot shows a build that only an earlier part of the run was given', () => {
  const old = { title: 'cotenant, old', slowdown: spread(1.25), work: spread(1.5), killed: 0 };
  const svg = plot([{ title: 'A day', unit: 'cores', results: { old } }]);
  assert.match(svg, />cotenant, old<.*>25%<.*>1\.5</);
});

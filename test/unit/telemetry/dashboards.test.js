import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fleet } from '../../../scripts/dashboards/fleet.js';
import { harvest } from '../../../scripts/dashboards/harvest.js';
import { node } from '../../../scripts/dashboards/node.js';

const RAW = /^cotenant_\w+\{job=~"\$job",instance=~"\$instance"$/;
// Raw series over days would be too many.
const RECORDED = /^job:cotenant_\w+:increase1m\{job=~"\$job"$/;

for (const [name, make, allowed] of [
  ['fleet', fleet, RAW],
  ['harvest', harvest, RECORDED],
  ['node', node, RAW],
]) {
  const committed = JSON.parse(readFileSync(new URL(`../../../deploy/grafana/${name}.json`, import.meta.url), 'utf8'));

  test(`${name}.json is what "npm run dashboards" writes`, () => {
    assert.deepEqual(committed, JSON.parse(JSON.stringify(make())));
  });

  test(`each panel of ${name}.json explains itself, follows the variables, and has a place of its own`, () => {
    const cells = new Set();
    for (const { title, description, fieldConfig, datasource, targets, gridPos } of committed.panels) {
      const { x, y, w, h } = gridPos;
      assert.ok(x + w <= 24, title);
      for (let cell = 0; cell < w * h; cell++) {
        const place = `${x + (cell % w)} ${y + Math.floor(cell / w)}`;
        assert.ok(!cells.has(place), `${title} overlaps another`);
        cells.add(place);
      }
      if (!targets) continue;
      assert.ok(title && description && fieldConfig.defaults.unit, title);
      assert.match(datasource.uid, /^\$\{datasource\}$/);
      for (const { expr } of targets) {
        for (const selector of expr.match(/[\w:]*cotenant_[\w:]+(\{job=~"\$job"(,instance=~"\$instance")?)?/g))
          assert.match(selector, allowed);
        assert.doesNotMatch(expr, /\[\d/);
      }
    }
  });
}

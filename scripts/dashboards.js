// npm run dashboards: writes deploy/grafana from scripts/dashboards.
import { writeFileSync } from 'node:fs';
import { fleet } from './dashboards/fleet.js';
import { harvest } from './dashboards/harvest.js';
import { node } from './dashboards/node.js';

for (const [name, make] of Object.entries({ fleet, harvest, node })) {
  writeFileSync(new URL(`../deploy/grafana/${name}.json`, import.meta.url), `${JSON.stringify(make(), null, 1)}\n`);
}

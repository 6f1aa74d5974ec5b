// npm run schema: writes the configuration's JSON Schema from the daemon's own keys, and puts it in the chart's too.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { schemaFiles } from './schema/files.js';

const files = await schemaFiles();
for (const [path, schema] of Object.entries(files)) writeFileSync(path, JSON.stringify(schema));
execFileSync('node_modules/.bin/biome', ['format', '--write', ...Object.keys(files)]);

import { readFileSync } from 'node:fs';

const ROOT = new URL('../../', import.meta.url);
const CHART = 'deploy/helm/cotenant/values.schema.json';

/** @param {string} path */
const read = (path) => readFileSync(new URL(path, ROOT), 'utf8');
/** @param {string} name */
const built = (name) => import(new URL(`dist/config/${name}.js`, ROOT).href);

/** The last cell of each key's row in the manual, without its links. */
function meanings() {
  const rows = [...read('docs/configuration.md').matchAll(/^\| `([\w.]+)` .*\| (.+?) *\|$/gm)];
  return new Map(rows.map(([, key, meaning = '']) => [key, meaning.replace(/\[([^[\]]+)\]\(.*?\)/g, '$1')]));
}

/** What each file should hold, by its path. It needs a build. */
export async function schemaFiles() {
  const [{ jsonSchemaOf }, { schema }, { SKIPPED_KEYS }] = await Promise.all(
    ['json-schema', 'schema', 'load'].map(built),
  );
  const config = jsonSchemaOf(schema, meanings());
  const skipped = Object.fromEntries(SKIPPED_KEYS.map((/** @type {string} */ key) => [key, true]));
  const chart = JSON.parse(read(CHART));
  const bare = jsonSchemaOf(schema, new Map());
  const own = { mode: false, listen: false, stateDir: false };
  return {
    'deploy/cotenant.schema.json': {
      $schema: 'http://json-schema.org/draft-07/schema#',
      title: 'cotenant’s configuration',
      ...config,
      // A file of comments alone is null.
      type: ['object', 'null'],
      properties: { ...config.properties, ...skipped },
    },
    [CHART]: {
      ...chart,
      properties: { ...chart.properties, mode: { type: 'string', pattern: bare.properties.mode.pattern } },
      definitions: { ...chart.definitions, config: { ...bare, properties: { ...bare.properties, ...own } } },
    },
  };
}

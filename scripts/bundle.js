// Joins the compiled modules and their libraries into a few files. A start then takes about 400 ms of CPU in place of
// 700, which pods would feel, and 6 MiB less.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { npmPart } from './package/notices.js';

// As deep as the modules that find package.json and the addons by their own place.
const DIR = 'dist/bundle';
// Those that another starts by its file name are beside it here too.
const PROGRAMS = ['main.js', 'daemon/control/worker.js', 'yarn/client/truststore-to-pem.js'];

/** @param {string} dir */
function noticeOf(dir) {
  const { name, version, license, texts } = npmPart(dir);
  return [`${name} ${version}: ${license}`, ...Object.values(texts)].join('\n\n');
}

export async function bundle() {
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const { metafile } = await build({
    entryPoints: PROGRAMS.map((path) => join('dist', path)),
    entryNames: '[name]',
    outdir: DIR,
    bundle: true,
    // So that what is imported late is still loaded late.
    splitting: true,
    platform: 'node',
    format: 'esm',
    external: Object.keys({ ...dependencies, ...optionalDependencies }),
    // For the libraries that are CommonJS.
    banner: {
      js: "import { createRequire as requireFrom } from 'node:module';\nconst require = requireFrom(import.meta.url);",
    },
    metafile: true,
    logLevel: 'warning',
  });
  // In a bundle, `import()` of a CommonJS file gives none of its named exports, and that shows only when it runs.
  const broken = Object.values(metafile.inputs)
    .flatMap(({ imports }) => imports)
    .find(({ kind, path }) => kind === 'dynamic-import' && metafile.inputs[path]?.format === 'cjs');
  if (broken) throw new Error(`${broken.path} cannot be bundled; move its package to "dependencies"`);
  const libraries = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const packages = [...new Set(libraries)].sort();
  writeFileSync(join(DIR, 'LICENSES'), packages.map(noticeOf).join('\n\n'));
  writeFileSync('dist/bundled-packages.json', JSON.stringify(packages));
  writeFileSync('dist/main.js', "#!/usr/bin/env node\nimport './bundle/main.js';\n");
}

// npm run tarball, rpm, deb and image: each packs the portable build, and writes its checksum beside it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { packDeb } from './package/deb.js';
import { checksums } from './package/files.js';
import { layOutImage, packImage } from './package/image.js';
import { packRpm } from './package/rpm.js';
import { packTarball } from './package/tarball.js';
import { TARGETS } from './package/targets.js';
import { installPrograms } from './setup/apt.js';
import { build } from './setup/build.js';
import { projectDir } from './setup/command.js';
import { main } from './setup/main.js';
import { setUpPackages } from './setup/packages.js';
import { setUpPortable } from './setup/portable.js';

const FORMATS = new Map([
  ['tarball', { pack: packTarball, tools: {} }],
  ['rpm', { pack: packRpm, tools: { rpmbuild: 'rpm' } }],
  ['deb', { pack: packDeb, tools: {} }],
  ['image', { pack: packImage, tools: { buildah: 'buildah' } }],
]);
// The image's files, for the Dockerfile.
const IMAGE_ROOT = 'image-root';

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { arch: { type: 'string' }, output: { type: 'string' } },
    allowPositionals: true,
  });
  const { arch = process.arch, output = projectDir } = values;
  const target = Object.values(TARGETS).find(({ node, debian, machine }) => [node, debian, machine].includes(arch));
  if (!target) throw new Error(`--arch must be x64 or arm64, not "${arch}"`);
  const name = positionals.join(' ');
  const format = FORMATS.get(name);
  if (!format && name !== IMAGE_ROOT)
    throw new Error(`expected one of ${[...FORMATS.keys()].join(', ')}, not "${name}"`);
  // npm runs scripts in the project's root, wherever it was called from.
  const outDir = resolve(process.env.INIT_CWD ?? '', output);
  mkdirSync(outDir, { recursive: true });

  await setUpPackages();
  await build();
  await setUpPortable(target);
  if (!format) {
    layOutImage(join(outDir, 'root'), target);
    return 0;
  }
  await installPrograms(/** @type {Record<string, string>} */ (format.tools));
  const file = format.pack(outDir, { target });
  writeFileSync(`${file}.sha256`, checksums('sha256', dirname(file), [basename(file)]));
  console.log(file);
  return 0;
});

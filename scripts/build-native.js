// Builds the addons and the eBPF objects. What eBPF needs is optional: a missing part is named, and left out.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const STAMP = 'build/inputs.sha256';
const PROGRAMS = ['runqueue', 'descent', 'egress'];
// As for make, either may be several words: `ccache g++`.
const compiler = (process.env.CXX?.trim() || 'c++').split(/\s+/);
const clang = (process.env.CLANG?.trim() || 'clang').split(/\s+/);

/** @type {(argv: string[], options: import('node:child_process').SpawnSyncOptions) => ReturnType<typeof spawnSync>} */
const spawn = ([command = '', ...args], options) => spawnSync(command, args, options);

/** @type {(command: string[], args: string[], input?: string) => boolean} */
const succeeds = (command, args, input = '') => spawn([...command, ...args], { input }).status === 0;

/** @type {(command: string[], args: string[], env?: NodeJS.ProcessEnv) => void} */
function run(command, args, env) {
  if (spawn([...command, ...args], { stdio: 'inherit', env }).status === 0) return;
  console.error('cotenant: the native build failed. It needs a C++17 compiler, make and python3.');
  process.exit(1);
}

/** @type {(settings: unknown) => string} */
function fingerprint(settings) {
  const hash = createHash('sha256').update(JSON.stringify(settings));
  const sources = readdirSync('native', { recursive: true, encoding: 'utf8' }).filter((name) =>
    /\.(cc?|h)$/.test(name),
  );
  for (const name of sources.sort()) hash.update(readFileSync(join('native', name)));
  return hash.update(readFileSync('binding.gyp')).digest('hex');
}

// npm's inner install from a git URL; see prepare.js.
if (process.env._PACOTE_NO_PREPARE_) process.exit(0);
process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const werror = process.env.CI === 'true';
// Each asks for the newest thing that the sources use, so that a version too old counts as missing.
const RING_BUFFER = '#include <bpf/libbpf.h>\nauto *call = ring_buffer__new;\n';
const RELOCATION = 'struct s { int a; }; int f(struct s *s) { return __builtin_preserve_field_info(s->a, 2); }\n';
const hasLibbpf = succeeds(compiler, ['-x', 'c++', '-fsyntax-only', '-'], RING_BUFFER);
const hasClang = succeeds(clang, ['-target', 'bpf', '-O2', '-g', '-x', 'c', '-c', '-o', '/dev/null', '-'], RELOCATION);
// In a clone they may be older than the source.
const isPrebuilt = PROGRAMS.every((name) => existsSync(`prebuilt/${name}.bpf.o`)) && !existsSync('src');
const inputs = fingerprint({ werror, hasLibbpf, hasClang, isPrebuilt, arch: process.arch });

if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== inputs) {
  console.error('cotenant: building the native addon');
  // Hadoop nodes are often offline, and node-gyp would download the headers.
  const prefix = dirname(dirname(realpathSync(process.execPath)));
  const env = { ...process.env };
  if (existsSync(join(prefix, 'include/node/node_api.h'))) env.npm_config_nodedir = prefix;
  const gyp = createRequire(import.meta.url).resolve('node-gyp/bin/node-gyp.js');
  const defines = [`-Dwith_libbpf=${Number(hasLibbpf)}`, `-Dwerror=${Number(werror)}`];
  run([process.execPath], [gyp, 'rebuild', '--loglevel=error', '--jobs=max', '--', ...defines], env);

  if (isPrebuilt) {
    for (const name of PROGRAMS) copyFileSync(`prebuilt/${name}.bpf.o`, `build/Release/${name}.bpf.o`);
  } else if (hasLibbpf && hasClang) {
    // Debian keeps <asm/types.h> in a folder that clang does not search for the BPF target.
    const triple = String(spawn([...compiler, '-print-multiarch'], {}).stdout).trim();
    // From clang 20 the default is v3, with atomic instructions that verifiers before Linux 5.12 refuse.
    const flags = ['-target', 'bpf', '-mcpu=v2', '-O2', '-g', '-Wall', '-Wextra', ...(werror ? ['-Werror'] : [])];
    const paths = [`-fdebug-prefix-map=${process.cwd()}=.`, '-idirafter', `/usr/include/${triple}`];
    for (const name of PROGRAMS) {
      run(clang, [...flags, ...paths, '-c', `native/bpf/${name}.bpf.c`, '-o', `build/Release/${name}.bpf.o`]);
    }
  }
  writeFileSync(STAMP, inputs);
}

const missing = [...(hasLibbpf ? [] : ['libbpf-dev']), ...(hasClang || isPrebuilt ? [] : ['clang'])];
if (missing.length > 0) {
  console.error(
    `cotenant: built without eBPF, so it will sense by PSI and cannot shape YARN’s egress. Missing: ${missing.join(', ')}.`,
  );
}

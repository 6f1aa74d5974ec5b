// Reads what ELF files need, and checks that a tree of them needs nothing but an old glibc.
import { closeSync, openSync, readdirSync, readSync } from 'node:fs';
import { basename, join } from 'node:path';
import { filesIn, output } from './files.js';

const GLIBC_LIBRARY = /^(lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d)$/;
const MACHINES = new Map([
  [62, 'x86_64'],
  [183, 'aarch64'],
  [247, 'bpf'],
]);

/** @type {(path: string, ...options: string[]) => string} */
const readElf = (path, ...options) => output('/', 'readelf', '--wide', ...options, path);

/**
 * Undefined unless it is an ELF file.
 * @param {string} path
 */
export function machineOf(path) {
  const [header, fd] = [Buffer.alloc(20), openSync(path, 'r')];
  readSync(fd, header);
  closeSync(fd);
  if (header.toString('latin1', 0, 4) !== '\x7fELF') return undefined;
  return MACHINES.get(header.readUInt16LE(18)) ?? 'another machine';
}

/** @param {string} path */
export function dynamicOf(path) {
  const text = readElf(path, '--dynamic');
  return {
    libraries: [...text.matchAll(/\(NEEDED\).*\[(.*)\]/g)].map(([, name = '']) => name),
    searchPath: /\(R(?:UN)?PATH\).*\[(.*)\]/.exec(text)?.[1]?.split(':') ?? [],
  };
}

/** @param {string} name */
export const isGlibc = (name) => GLIBC_LIBRARY.test(name);

/**
 * The versions that it needs, each with the place of its entry in the file.
 * @param {string} path
 */
export function versionsNeeded(path) {
  const section = readElf(path, '--version-info').split(/^Version needs section/m)[1] ?? '';
  const start = Number(/Offset: (0x\w+)/.exec(section)?.[1]);
  return section.split('File: ').flatMap((part) =>
    [...part.matchAll(/^ +(\w+): +Name: (\S+)/gm)].map(([, offset, version = '']) => ({
      library: part.slice(0, part.indexOf(' ')),
      version,
      offset: start + Number(offset),
    })),
  );
}

/** @param {string} path */
export function symbolsOf(path) {
  const lines = readElf(path, '--dyn-syms').matchAll(
    / (GLOBAL|WEAK|UNIQUE) +\w+ +(?:\[.*?\] +)?(\w+) ([^@\s]+)@*(\S*)/g,
  );
  return [...lines].map(([, binding, section, name = '', version = '']) => ({
    name,
    version,
    isDefined: section !== 'UND',
    isWeak: binding === 'WEAK',
  }));
}

/**
 * A version with no number, such as GLIBC_PRIVATE or GLIBC_ABI_DT_RELR, counts as too new.
 * @type {(version: string, glibc: string) => boolean}
 */
export const isNewerThan = (version, glibc) =>
  version.startsWith('GLIBC_') && version.localeCompare(`GLIBC_${glibc}`, 'en', { numeric: true }) > 0;

/**
 * Each reason why a file under `root` would not load on a machine that has only that glibc, which is in `glibcDir`.
 * @type {(root: string, target: { machine: string, glibc: string, pageBytes: number }, glibcDir: string) => string[]}
 */
export function portabilityFaults(root, { machine, glibc, pageBytes }, glibcDir) {
  const files = filesIn(root)
    .map((name) => ({ name, path: join(root, name), builtFor: machineOf(join(root, name)) }))
    .filter(({ builtFor }) => builtFor && builtFor !== 'bpf')
    .map((file) => ({ ...file, symbols: symbolsOf(file.path) }));
  const definedBy = new Map(files.map(({ name, symbols }) => [basename(name), symbols.filter((one) => one.isDefined)]));
  const inGlibc = readdirSync(glibcDir).flatMap((name) => (isGlibc(name) ? symbolsOf(join(glibcDir, name)) : []));
  const defined = new Set(
    [...definedBy.values(), inGlibc].flat().flatMap(({ name, isDefined }) => (isDefined ? name : [])),
  );

  return files.flatMap(({ name, path, builtFor, symbols }) => {
    const { libraries, searchPath } = dynamicOf(path);
    /** @param {{ library: string, version: string }} need */
    const isLacking = ({ library, version }) =>
      isGlibc(library) ? isNewerThan(version, glibc) : !definedBy.get(library)?.some((one) => one.version === version);
    const alignments = [...readElf(path, '--segments').matchAll(/^ +LOAD .* (\w+)$/gm)].map(([, bytes]) =>
      Number(bytes),
    );
    return [
      ...(builtFor === machine ? [] : [`is for ${builtFor}`]),
      ...(alignments.some((bytes) => bytes < pageBytes) ? [`is not aligned for pages of ${pageBytes} bytes`] : []),
      ...searchPath.filter((dir) => !dir.startsWith('$ORIGIN')).map((dir) => `looks for libraries in ${dir}`),
      ...libraries.filter((one) => !isGlibc(one) && !definedBy.has(one)).map((one) => `needs ${one}`),
      ...versionsNeeded(path)
        .filter(isLacking)
        .map(({ library, version }) => `needs ${version} of ${library}`),
      // An addon is linked with symbols left open for Node, so a call that the old glibc lacks has no version.
      ...symbols
        .filter((one) => !one.isDefined && !one.isWeak && !one.version && !defined.has(one.name))
        .map((one) => `needs the symbol ${one.name}`),
    ].map((fault) => `${name} ${fault}`);
  });
}

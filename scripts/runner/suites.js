// What `npm test` runs, in order.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { projectDir } from '../setup/command.js';
import { hasV1Controllers } from '../setup/sandbox.js';

/**
 * @typedef {object} Suite
 * @property {string} name
 * @property {string} [script] an npm script that passes or fails as a whole
 * @property {string} [dir] holds *.test.js, each of which runs in a process of its own after the build
 * @property {RegExp} [only] takes just the files whose name matches
 * @property {{ layout?: 'v1' }} [sandbox] gives each file a fresh sandbox node
 * @property {'v2' | 'v1'} [guest] runs each file's sandbox in an emulated machine with that cgroup layout
 * @property {boolean | 'old'} [hadoop] the files start Hadoop, or a release of it from before 3.3
 * @property {true | 'v2' | 'v1'} [kube] the files start an API server, and perhaps a kubelet in that guest
 * @property {import('./needs.js').Tool[]} [tools] what else the files use
 * @property {boolean} [full] runs only with --full
 * @property {number} [minutes] how long a file is meant to take, which is added to its timeout
 * @property {Record<string, string>} [env] is added to the files' environment
 * @property {() => boolean} [applies] false where the suite has no meaning, which is not a skip
 */

// Its windows open by the clock, which does not slow down with a guest.
const NOT_EMULATED = 'steering';

const LONG_FORM = { sandbox: {}, full: true, minutes: 30, env: { COTENANT_FAULTS: 'long' } };

/**
 * The short run has every rig, and leaves the files that match `slow` to the full one.
 * @type {(suite: Suite, slow: string) => Suite[]}
 */
const split = (suite, slow) => [
  { ...suite, only: new RegExp(`^(?!${slow})`) },
  { ...suite, name: `${suite.name}-rest`, only: new RegExp(`^(${slow})`), full: true },
];

/** @type {Suite[]} */
const SUITES = [
  { name: 'lint', script: 'lint' },
  { name: 'unit', dir: 'test/unit' },
  { name: 'native', dir: 'test/native', sandbox: {} },
  ...split({ name: 'node', dir: 'test/node', sandbox: {} }, 'cpu-settings|memory-cache|steering'),
  { name: 'node-v1', dir: 'test/node', sandbox: { layout: 'v1' }, applies: hasV1Controllers, full: true },
  { name: 'guest-v2', dir: 'test/node', only: /^kernel-events/, guest: 'v2' },
  {
    name: 'guest-v2-rest',
    dir: 'test/node',
    only: new RegExp(`^(?!kernel-events|${NOT_EMULATED})`),
    guest: 'v2',
    full: true,
  },
  { name: 'guest-v1', dir: 'test/node', only: new RegExp(`^(?!${NOT_EMULATED})`), guest: 'v1', full: true },
  { name: 'numa-v2', dir: 'test/numa', guest: 'v2', full: true },
  { name: 'numa-v1', dir: 'test/numa', guest: 'v1', full: true },
  ...split({ name: 'yarn', dir: 'test/yarn', sandbox: {}, hadoop: true }, 'adoption|eviction|sync'),
  { name: 'yarn-full', dir: 'test/yarn/full', sandbox: {}, hadoop: true, full: true },
  { name: 'yarn-old', dir: 'test/yarn/full/old', sandbox: {}, hadoop: 'old', full: true },
  ...split({ name: 'kube', dir: 'test/kube', sandbox: {}, hadoop: true, kube: true }, 'pods|yarn'),
  { name: 'kube-full', dir: 'test/kube/full', sandbox: {}, hadoop: true, kube: true, full: true },
  { name: 'kubelet-v1', dir: 'test/kubelet', only: /cgroupfs/, sandbox: {}, kube: 'v1' },
  { name: 'kubelet-v2', dir: 'test/kubelet', only: /systemd/, sandbox: {}, kube: 'v2', full: true },
  { name: 'pinned-v1', dir: 'test/kubelet/pinned', only: /v1/, sandbox: {}, kube: 'v1', full: true },
  { name: 'pinned-v2', dir: 'test/kubelet/pinned', only: /v2/, sandbox: {}, kube: 'v2', full: true },
  { name: 'faults', dir: 'test/faults', sandbox: {} },
  { name: 'faults-yarn', dir: 'test/faults/yarn', sandbox: {}, hadoop: true },
  { name: 'faults-long', dir: 'test/faults', ...LONG_FORM },
  { name: 'faults-long-yarn', dir: 'test/faults/yarn', hadoop: true, ...LONG_FORM },
  { name: 'faults-guest', dir: 'test/faults/guest', guest: 'v2', full: true },
  { name: 'faults-guest-jobs', dir: 'test/faults', only: /^privilege/, guest: 'v2', full: true },
  { name: 'observability', dir: 'test/observability', sandbox: {}, hadoop: true, tools: ['monitoring', 'browser'] },
  ...split({ name: 'npm', dir: 'test/npm', tools: ['git', 'sandbox'] }, 'git'),
  ...split(
    { name: 'debian', dir: 'test/debian', sandbox: {}, tools: ['deb', 'debian', 'systemd'] },
    'lintian|systemd-faults',
  ),
  { name: 'helm', dir: 'test/helm', sandbox: {}, kube: true, tools: ['helm'] },
  { name: 'helm-full', dir: 'test/helm/full', sandbox: {}, hadoop: true, kube: 'v2', tools: ['helm'], full: true },
];

/** @param {Suite} suite */
function filesOf({ dir, only = /./ }) {
  if (!dir || !existsSync(join(projectDir, dir))) return [];
  const names = readdirSync(join(projectDir, dir)).filter((name) => name.endsWith('.test.js') && only.test(name));
  return names.sort().map((name) => join(dir, name));
}

/**
 * The suites and files whose name holds one of `words`, or all of them when there are none.
 * @param {string[]} words
 * @param {boolean} full
 */
export function select(words, full) {
  /** @param {string} text */
  const matches = (text) => words.length === 0 || words.some((word) => text.includes(word));
  return SUITES.filter((suite) => full || !suite.full).flatMap((suite) => {
    if (matches(suite.name)) return [{ suite, files: filesOf(suite) }];
    const files = filesOf(suite).filter(matches);
    return files.length > 0 ? [{ suite, files }] : [];
  });
}

/** Too long for either run, so it has a command of its own. */
export function selectSoak() {
  const minutes = Number(process.env.COTENANT_SOAK_MINUTES || 30);
  if (!(minutes >= 1 && minutes <= 10_000)) throw new Error('COTENANT_SOAK_MINUTES must be a number from 1 to 10000');
  /** @type {Suite} */
  const suite = { name: 'soak', dir: 'test/soak', sandbox: {}, hadoop: true, kube: true, minutes };
  return [{ suite, files: filesOf(suite) }];
}

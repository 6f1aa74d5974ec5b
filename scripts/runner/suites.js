// The suites, in the order in which they run.
import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { projectDir } from '../setup/command.js';
import { hasV1Controllers } from '../setup/sandbox.js';

/**
 * @typedef {object} Suite
 * @property {string} name
 * @property {string} [script] an npm script that passes or fails as a whole
 * @property {string} [dir] holds *.test.js, each of which runs in a process of its own after the build
 * @property {boolean} [recursive] takes the files of its subdirectories too
 * @property {boolean} [parallel] its files need no rig, so they are one job and run side by side
 * @property {RegExp} [only] takes just the files whose name matches
 * @property {{ layout?: 'v1', memoryGib?: number }} [sandbox] gives each file a fresh sandbox node
 * @property {'v2' | 'v1'} [guest] runs each file's sandbox in an emulated machine with that cgroup layout
 * @property {number} [cpus] the guest's, if it has more than two
 * @property {boolean} [wholeGuest] the guest itself is the node, with no sandbox, so that its root cgroup can be reached
 * @property {boolean | 'old' | 'v2'} [hadoop] the files start Hadoop: the usual release, one from before 3.3, or one for cgroup v2
 * @property {true | 'v2' | 'v1'} [kube] the files start an API server, and perhaps a kubelet in that guest
 * @property {import('./needs.js').Tool[]} [tools] what else the files use
 * @property {boolean} [readsDocs] it packs the documents, so a change to one outdates its results
 * @property {boolean} [quick] runs with --quick too
 * @property {boolean} [full] runs only with --full
 * @property {number} [minutes] how long a file is meant to take, which is added to its timeout
 * @property {Record<string, string>} [env] is added to the files' environment
 * @property {() => boolean} [applies] false where the suite has no meaning, which is not a skip
 */

/**
 * What runs, and has its result kept, as one: a test file, the files of a parallel suite, or a script.
 * @typedef {{ name: string, suite: Suite, files: string[] }} Job
 */

// Its windows open by the clock, which does not slow down with a guest.
const NOT_EMULATED = 'steering';

// These took from 8 to 15 s each on an AMD EPYC core, and together two fifths of the unit tests' time.
const SLOW_UNITS = '(build|first-start|largest-request|limits|policy-properties)\\.test';

const UNIT = { dir: 'test/unit', recursive: true, parallel: true };
const PACKAGE = { sandbox: {}, readsDocs: true, full: true };
const LONG_FORM = { sandbox: {}, full: true, minutes: 30, env: { COTENANT_FAULTS: 'long' } };

/**
 * The short run leaves the files that match `slow` to the full one.
 * @type {(suite: Suite, slow: string) => Suite[]}
 */
const split = (suite, slow) => [
  { ...suite, only: new RegExp(`^(?!${slow})`) },
  { ...suite, name: `${suite.name}-rest`, only: new RegExp(`^(${slow})`), full: true },
];

/** @type {Suite[]} */
const SUITES = [
  { name: 'lint', script: 'lint', quick: true },
  { name: 'unit', ...UNIT, only: new RegExp(`^(?!${SLOW_UNITS})`), quick: true },
  { name: 'golden', dir: 'test/golden', parallel: true, quick: true },
  { name: 'unit-slow', ...UNIT, only: new RegExp(`^${SLOW_UNITS}`) },

  // The main job.
  ...split(
    { name: 'node', dir: 'test/node', sandbox: {} },
    'cpu-sensor|cpu-settings|memory-cache|memory-loads|network|steering',
  ),
  { name: 'yarn', dir: 'test/yarn', sandbox: {}, hadoop: true },
  ...split(
    {
      name: 'cluster',
      dir: 'test/cluster',
      sandbox: { memoryGib: 11 },
      hadoop: true,
      tools: ['monitoring'],
      minutes: 10,
    },
    '(?!neighbours)',
  ),
  { name: 'guest-main', dir: 'test/guest', guest: 'v2' },
  { name: 'guest-v2', dir: 'test/node', only: /^kernel-events/, guest: 'v2' },

  // The addons, other layouts and releases, Kubernetes, faults and monitoring.
  { name: 'native', dir: 'test/native', sandbox: {} },
  { name: 'old-hosts', dir: 'test/old-hosts', sandbox: {}, tools: ['systemd'], full: true },
  { name: 'node-v1', dir: 'test/node', sandbox: { layout: 'v1' }, applies: hasV1Controllers, full: true },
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
  { name: 'many-cpus', dir: 'test/many-cpus', guest: 'v2', cpus: 32, wholeGuest: true, full: true },
  { name: 'swap-v2', dir: 'test/swap', guest: 'v2', full: true },
  { name: 'swap-v1', dir: 'test/swap', guest: 'v1', full: true },
  { name: 'disk-v2', dir: 'test/disk', guest: 'v2', wholeGuest: true, tools: ['volumes'], full: true },
  {
    name: 'disk-v1',
    dir: 'test/disk',
    only: /^devices/,
    guest: 'v1',
    wholeGuest: true,
    tools: ['volumes'],
    full: true,
  },
  { name: 'yarn-full', dir: 'test/yarn/full', sandbox: {}, hadoop: true, full: true },
  { name: 'yarn-old', dir: 'test/yarn/full/old', sandbox: {}, hadoop: 'old', full: true },
  { name: 'yarn-v2', dir: 'test/yarn/full/v2', guest: 'v2', hadoop: 'v2', full: true },
  ...split({ name: 'kube', dir: 'test/kube', sandbox: {}, hadoop: true, kube: true }, 'pods|policy|yarn'),
  { name: 'kube-full', dir: 'test/kube/full', sandbox: {}, hadoop: true, kube: true, full: true },
  { name: 'kubelet-v1', dir: 'test/kubelet', only: /cgroupfs/, sandbox: {}, kube: 'v1', full: true },
  { name: 'kubelet-v2', dir: 'test/kubelet', only: /systemd|disk-space/, sandbox: {}, kube: 'v2', full: true },
  { name: 'pinned-v1', dir: 'test/kubelet/pinned', only: /v1/, sandbox: {}, kube: 'v1', full: true },
  { name: 'pinned-v2', dir: 'test/kubelet/pinned', only: /v2/, sandbox: {}, kube: 'v2', full: true },
  ...split({ name: 'faults', dir: 'test/faults', sandbox: {} }, 'servers|threads'),
  { name: 'faults-yarn', dir: 'test/faults/yarn', sandbox: {}, hadoop: true },
  { name: 'faults-long', dir: 'test/faults', ...LONG_FORM },
  { name: 'faults-long-yarn', dir: 'test/faults/yarn', hadoop: true, ...LONG_FORM },
  { name: 'faults-guest', dir: 'test/faults/guest', guest: 'v2', full: true },
  { name: 'faults-guest-jobs', dir: 'test/faults', only: /^privilege/, guest: 'v2', full: true },
  { name: 'observability', dir: 'test/observability', only: /^(alerts|recording)/, sandbox: {}, tools: ['monitoring'] },
  {
    name: 'observability-rest',
    dir: 'test/observability',
    only: /^(?!alerts|recording)/,
    sandbox: {},
    hadoop: true,
    tools: ['monitoring', 'browser'],
    full: true,
  },

  // The packaging.
  ...split({ name: 'npm', dir: 'test/npm', tools: ['git', 'sandbox'], readsDocs: true }, 'git'),
  ...split({ name: 'helm', dir: 'test/helm', sandbox: {}, kube: true, tools: ['helm'] }, 'tide'),
  {
    name: 'helm-full',
    dir: 'test/helm/full',
    sandbox: {},
    hadoop: true,
    kube: 'v2',
    tools: ['helm', 'portable', 'image'],
    readsDocs: true,
    full: true,
  },
  { name: 'portable', dir: 'test/portable', ...PACKAGE, tools: ['portable', 'shells'] },
  { name: 'rpm', dir: 'test/rpm', ...PACKAGE, tools: ['portable', 'rpm', 'systemd'] },
  { name: 'debian', dir: 'test/debian', ...PACKAGE, tools: ['portable', 'debian', 'systemd', 'release'] },
  { name: 'image', dir: 'test/image', ...PACKAGE, tools: ['portable', 'image'] },
  { name: 'arm64', dir: 'test/arm64', ...PACKAGE, tools: ['arm64', 'rpm', 'image'], minutes: 30 },
];

/**
 * @param {Suite} suite
 * @param {string} root
 */
function filesOf({ dir, recursive = false, only = /./ }, root) {
  if (!dir || !existsSync(join(root, dir))) return [];
  return readdirSync(join(root, dir), { recursive, encoding: 'utf8' })
    .filter((path) => path.endsWith('.test.js') && only.test(basename(path)))
    .map((path) => join(dir, path))
    .sort();
}

/** @type {(suite: Suite, files: string[]) => Job[]} */
function jobsOf(suite, files) {
  if (suite.parallel || files.length === 0) return [{ name: suite.name, suite, files }];
  return files.map((file) => ({ name: `${suite.name} ${file}`, suite, files: [file] }));
}

/**
 * The jobs of a run, for the suites and files whose name holds one of `words`, or for all when there are none.
 * @param {string[]} words
 * @param {'quick' | 'short' | 'full'} run
 * @param {string} [root] the project's directory
 */
export function select(words, run, root = projectDir) {
  /** @param {string} text */
  const matches = (text) => words.length === 0 || words.some((word) => text.includes(word));
  const suites = SUITES.filter(({ quick, full }) => ({ quick, short: !full, full: true })[run]);
  return suites.flatMap((suite) => {
    if (matches(suite.name)) return jobsOf(suite, filesOf(suite, root));
    const files = filesOf(suite, root).filter(matches);
    return files.length > 0 ? jobsOf(suite, files) : [];
  });
}

/** Too long for any run, so it has a command of its own. */
export function selectSoak() {
  const minutes = Number(process.env.COTENANT_SOAK_MINUTES || 30);
  if (!(minutes >= 1 && minutes <= 10_000)) throw new Error('COTENANT_SOAK_MINUTES must be a number from 1 to 10000');
  /** @type {Suite} */
  const suite = { name: 'soak', dir: 'test/soak', sandbox: {}, hadoop: true, kube: true, minutes };
  return jobsOf(suite, filesOf(suite, projectDir));
}

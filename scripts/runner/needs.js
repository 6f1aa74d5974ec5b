// Sets up what a suite needs, each thing once.
import { TARGETS } from '../package/targets.js';
import { installPrograms } from '../setup/apt.js';
import { setUpArm64 } from '../setup/arm64.js';
import { build } from '../setup/build.js';
import { cacheDir } from '../setup/cache.js';
import { setUpDebian } from '../setup/debian.js';
import { setUpGuest } from '../setup/guest.js';
import { hadoopVersion, oldHadoopVersion, setUpHadoop, v2HadoopVersion } from '../setup/hadoop.js';
import { setUpKdc } from '../setup/kdc.js';
import { setUpContainerRuntime, setUpHelm, setUpKube } from '../setup/kube.js';
import { setUpMonitoring } from '../setup/monitoring.js';
import { setUpPackages } from '../setup/packages.js';
import { setUpPortable } from '../setup/portable.js';
import { setUpRelease } from '../setup/release.js';
import { setUpSandbox } from '../setup/sandbox.js';
import { setUpSpark } from '../setup/spark.js';

/** @type {Map<string, Promise<Record<string, string> | void>>} */
const attempts = new Map();

/** @type {(key: string, setUp: () => Promise<Record<string, string> | void>) => ReturnType<typeof setUp>} */
function once(key, setUp) {
  const attempt = attempts.get(key) ?? setUp();
  attempts.set(key, attempt);
  return attempt;
}

const TOOLS = {
  volumes: () => installPrograms({ dmsetup: 'dmsetup' }),
  browser: () => installPrograms({ chromium: 'chromium' }),
  portable: () => setUpPortable(TARGETS.x64),
  arm64: setUpArm64,
  rpm: () => installPrograms({ rpmbuild: 'rpm', rpmlint: 'rpmlint' }),
  image: () => installPrograms({ buildah: 'buildah' }),
  shells: () => installPrograms({ zsh: 'zsh', fish: 'fish' }),
  debian: setUpDebian,
  git: () => installPrograms({ git: 'git' }),
  helm: setUpHelm,
  monitoring: setUpMonitoring,
  release: setUpRelease,
  sandbox: setUpSandbox,
  systemd: () => installPrograms({ systemctl: 'systemd' }).then(async () => void (await setUpGuest('v2'))),
};
/** @typedef {keyof typeof TOOLS} Tool */

/**
 * Returns the environment for the suite's files.
 * @param {import('./suites.js').Suite} suite
 */
export async function setUpFor({ dir, sandbox, guest, hadoop, kube, tools = [] }) {
  await once('packages', setUpPackages);
  if (dir) await once('build', build);
  if (sandbox) await once(`sandbox ${sandbox.layout}`, () => setUpSandbox(sandbox));
  if (guest) await setUpGuest(guest);
  for (const tool of tools) await once(tool, TOOLS[tool]);
  if (kube) await once('kube', setUpKube);
  if (kube && kube !== true) {
    await once('containerd', setUpContainerRuntime);
    await (kube === 'v2' ? once('systemd', TOOLS.systemd) : setUpGuest(kube));
  }
  if (!hadoop) return { COTENANT_CACHE: cacheDir };
  await once('kdc', setUpKdc);
  if (hadoop === true) await once('spark', setUpSpark);
  const version = hadoop === true ? hadoopVersion : { old: oldHadoopVersion, v2: v2HadoopVersion }[hadoop];
  return (await once(`hadoop ${version}`, () => setUpHadoop(version))) || {};
}

import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { hasKoordinatorIn, podIndexFor, proposedYarnIn, rulesFor, thresholdsFor } from '../ceilings/cluster-rules.js';
import { discover } from '../cgroup/discovery/discover.js';
import { layoutOf, readHierarchies } from '../cgroup/mounts.js';
import { isOpenToOthers } from '../cgroup/tree.js';
import type { Config } from '../config/schema.js';
import { cgroupHints, kubeAccess } from '../config/settings.js';
import { describeHost } from '../host/facts.js';
import { system } from '../kernel/addon.js';
import { checkKernel } from '../kernel/check.js';
import { checkCompanions, checkKubernetes } from '../kube/check.js';
import { findKoordlet } from '../kube/koordinator/gates.js';
import { koordletWarningIn } from '../kube/koordinator/koordlet.js';
import { findKubelet } from '../kube/kubelet.js';
import { messageOf } from '../model/errors.js';
import type { ConfiguredSizes } from '../model/hadoop.js';
import { type Finding, fail, type Outcome, ok, warn } from '../model/interfaces/finding.js';
import { countPods, type Hierarchies, lineage, type Topology } from '../model/topology.js';
import { formatCores } from '../model/units.js';
import { checkPrevention, checkSensor } from '../resources/cpu/check.js';
import { checkCpuset } from '../resources/cpuset/check.js';
import { checkDisk, checkPriorities, checkService, checkSpace } from '../resources/disk/check.js';
import { checkHeadroom, checkMemoryLimit } from '../resources/memory/check.js';
import { checkNetwork } from '../resources/network/check.js';
import { Adoption } from '../yarn/adoption/adoption.js';
import { syncSettings } from '../yarn/capacity/settings.js';
import { checkHadoop } from '../yarn/check.js';
import { Cluster } from '../yarn/client/cluster.js';
import { checkCoverage } from '../yarn/coverage/check.js';
import { NodeManagerLocator } from '../yarn/node-manager/pod.js';
import { findServices } from '../yarn/services/search.js';
import { openJournal, type WholeJournal } from './restore.js';

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function checkCgroups(hierarchies: Hierarchies, { node }: Topology): Outcome {
  const { mountPoint } = hierarchies.cpu;
  const detail = `${layoutOf(hierarchies)}, cpu controller at ${mountPoint}; the node has ${formatCores(node.cores)}`;
  return isWritable(mountPoint)
    ? ok(detail)
    : fail(`${detail}, but it is read-only`, 'run as root, with the cgroups mounted writable');
}

function checkPods(topology: Topology): Outcome {
  const { podRoots } = topology;
  const count = countPods(topology);
  if (count + podRoots.length > 0)
    return ok(`${count} found${podRoots.length > 0 ? ` under ${podRoots.join(', ')}` : ''}`);
  return warn('no pod cgroups', 'start kubelet, or set cgroups.pods; the daemon finds pods when they appear');
}

function checkYarnCgroup({ refusal, yarn, yarnPath }: Topology): Outcome {
  if (refusal)
    return fail(`${yarnPath} is refused: ${refusal}`, 'set cgroups.yarn to a cgroup for YARN’s containers alone');
  if (yarn) return ok(`${yarnPath}${yarn.isStrict ? ', throttled by container for strict-resource-usage' : ''}`);
  return warn(
    `${yarnPath} does not exist yet`,
    'the daemon makes it for the first container; if YARN uses another, set cgroups.yarn',
  );
}

function checkJournal(config: Config, journal: WholeJournal): Outcome {
  const directory = lineage(config.stateDir).findLast(existsSync) ?? '/';
  if (!isWritable(directory)) return fail(`${directory} is not writable`, 'run as root, or set stateDir');
  if (directory === config.stateDir && isOpenToOthers(statSync(directory))) {
    return warn(
      `other users may write to ${directory}, and so remove the journal`,
      'give it to root, with the mode 0700',
    );
  }
  return ok(`${journal.file}${journal.isEmpty ? '' : ' lists changes that a stop or "cotenant restore" will undo'}`);
}

async function checkAdoption(adoption: Adoption, topology: Topology, config: Config): Promise<Outcome> {
  const reason = await adoption.findDisabledReason(topology);
  if (!reason) return ok(`the NodeManager is pid ${adoption.status.nodeManagerPid}`);
  return config.yarn.adopt ? warn(reason, 'this matters only if YARN makes no cgroups itself') : ok(reason);
}

/** Tries what the daemon would do, with the daemon's own code, and changes nothing. */
export async function preflight(config: Config, stated: ConfiguredSizes): Promise<Finding[]> {
  const findings: Finding[] = [];
  const check = async (name: string, look: () => Outcome | Promise<Outcome>): Promise<void> => {
    try {
      findings.push({ name, ...(await look()) });
    } catch (error) {
      findings.push({ name, ...fail(messageOf(error)) });
    }
  };
  await check('host', async () => ok(await describeHost()));
  await check('user', () => (process.geteuid?.() === 0 ? ok('root') : fail('not root', 'run it with sudo')));
  await check('addon', () => system() && ok('loaded'));
  if (findings.at(-1)?.status === 'ok') for (const outcome of checkKernel()) await check('kernel', () => outcome);

  const kubernetes = await checkKubernetes(kubeAccess(config));
  const { view } = kubernetes;
  findings.push(...kubernetes.findings, ...checkCompanions(config, view));

  let node: { hierarchies: Hierarchies; topology: Topology } | undefined;
  await check('cgroups', () => {
    const hierarchies = readHierarchies();
    node = {
      hierarchies,
      topology: discover(hierarchies, { ...cgroupHints(config), proposedYarn: proposedYarnIn(view) }).topology,
    };
    return checkCgroups(hierarchies, node.topology);
  });
  let journal: WholeJournal | undefined;
  await check('journal', () => {
    journal = openJournal(config.stateDir);
    return checkJournal(config, journal);
  });
  const podIndex = podIndexFor(config, view, rulesFor(config, view), []);
  const locator = new NodeManagerLocator(
    syncSettings(config).access,
    config.kubernetes?.nodeManagerNamespace !== undefined,
  );
  const nodeManager = (await locator.locate(podIndex.nodeManagers))?.url;
  for (const refusal of locator.refusals) await check('nodemanager-pod', () => warn(refusal));
  const located = nodeManager ? { ...config, yarn: { ...config.yarn, nodeManager } } : config;
  const settings = syncSettings(located, stated);
  const hadoop = (): Promise<Finding[]> => checkHadoop(settings, journal);
  if (!node) return [...findings, ...(await hadoop())];
  const { hierarchies, topology } = node;
  await check('pods', () => checkPods(topology));
  await check('yarn-cgroup', () => checkYarnCgroup(topology));
  const koordlet = koordletWarningIn(view, topology.yarnPath);
  for (const problem of [topology.proposalRefusal, koordlet])
    if (problem) await check('placement', () => warn(problem));
  await check('prevention', () => checkPrevention(hierarchies, topology, config));
  await check('sensor', () => checkSensor(hierarchies, topology, config));
  const { amounts, storage, warning } = await findKubelet(hierarchies, config);
  await check('headroom', async () => {
    const evictors = { kubeletThresholds: amounts, koordletEvicts: (await findKoordlet(view)).evicts };
    return checkHeadroom(hierarchies, topology, config, { found: thresholdsFor(view, evictors), warning });
  });
  await check('memory-limit', () => checkMemoryLimit(hierarchies, topology));
  await check('disk', () => checkDisk(hierarchies, topology, config));
  const rest = new Cluster(settings.access).nodeManager;
  if (config.disk.protect) {
    findings.push(...checkPriorities(hierarchies, config));
    const services = await findServices(hierarchies, config, topology.yarnPath);
    const { blkio } = hierarchies;
    if (blkio)
      for (const service of services) await check('disk-service', () => checkService(blkio, service, services, config));
    await check('disk-space', () => checkSpace(config, storage, services, rest));
  }
  findings.push(...checkCpuset(hierarchies, topology, config, hasKoordinatorIn(view)));
  const opened = journal;
  if (opened) {
    await check('network', () => checkNetwork(hierarchies, topology, config, opened));
    const adoption = new Adoption(located, hierarchies, opened, rest, () => {});
    await check('adoption', () => checkAdoption(adoption, topology, config));
    await check('coverage', () => checkCoverage({ hierarchies, topology }, config, adoption, rest));
    adoption.close();
  }
  return [...findings, ...(await hadoop())];
}

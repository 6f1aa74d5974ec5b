import { networkSettings } from '../config/network.js';
import type { Config } from '../config/schema.js';
import { unitLacks } from '../host/unit.js';
import { messageOf } from '../model/errors.js';
import type { Journal } from '../model/journal.js';
import { formatBitRate } from '../model/network.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { withClassifier } from '../network/classifier.js';
import { findLink } from '../network/link.js';
import { DROP_IN_FIX, Site } from '../network/site.js';
import { type Outcome, ok, warn } from './finding.js';

function uncovered(listed: string[], { yarn, kubernetes }: Config): string | false {
  if (yarn.adoptFromPod || kubernetes?.nodeManagerNamespace) {
    const hdfs = listed.length === 0 ? ', and HDFS needs network.cgroups' : '';
    return `the shuffle and sockets from before an adoption cannot be covered for a NodeManager in a pod${hdfs}`;
  }
  return (
    listed.length === 0 &&
    'the shuffle, HDFS and sockets from before an adoption need network.cgroups, which takes no pod’s cgroup'
  );
}

async function tryOut(site: Site, topology: Topology, config: Config): Promise<Outcome> {
  const { link, cgroups, gaps, dscp } = await site.survey(await findLink(site.settings.interface), topology);
  const hasRoot = await site.hasRoot(link);
  const folders = cgroups.map(({ folder }) => folder);
  await withClassifier(folders, dscp, async () => {});
  if (await unitLacks('CAP_NET_ADMIN')) return warn('not shaped: cotenant.service lacks CAP_NET_ADMIN', DROP_IN_FIX);
  const { interface: name, bitsPerSecond, cgroups: listed } = site.settings;
  const parts = [
    `${name} at ${formatBitRate(bitsPerSecond)} has ${hasRoot ? 'the daemon’s classes' : 'the kernel’s default qdisc'}`,
    `low class for ${cgroups.map(({ path }) => path).join(', ') || 'no cgroup yet'}`,
    uncovered(listed, config),
  ];
  const detail = parts.filter(Boolean).join('; ');
  return gaps.length > 0 ? warn(detail, gaps.join('; ')) : ok(detail);
}

export async function checkNetwork(
  hierarchies: Hierarchies,
  topology: Topology,
  config: Config,
  journal: Journal,
): Promise<Outcome> {
  const [settings, { egress }] = [networkSettings(config.network), journal.contents];
  if (!settings) {
    return egress
      ? warn(`off, but the journal lists classes on ${egress.interface}`, 'a start, a reload or a restore removes them')
      : ok('off (it needs network.interface and network.bandwidth)');
  }
  return tryOut(new Site(settings, hierarchies), topology, config).catch((error: unknown) =>
    warn(`not shaped: ${messageOf(error)}`),
  );
}

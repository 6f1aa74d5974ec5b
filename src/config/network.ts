import * as v from 'valibot';
import { MOST_LISTED_CGROUPS, type NetworkSettings, parseBitRate } from '../model/network.js';
import { parsePercent } from '../model/units.js';
import { cgroupPath, describeValue, name, percent, section, text } from './fields.js';

const DEFAULT_FLOOR = '5%';
const DSCP = 'a whole number from 0 to 63, such as 8 for CS1';

const interfaceName = text(
  'an interface’s name of up to 15 characters, such as eth0',
  (value) => /^[!-~]{1,15}$/.test(value) && !/[/:]|^\.\.?$/.test(value),
);
const bandwidth = text('bits a second from 1Mbit to 10Tbit, such as 200Mbit or 10Gbit', (value) => {
  const rate = parseBitRate(value);
  return rate >= 1e6 && rate <= 1e13;
});
const REQUIRED = { interface: interfaceName, bandwidth };
// What only the node can tell, such as a parent of the pods, is refused there.
const listedCgroup = v.pipe(
  cgroupPath,
  v.check(
    (path) => path !== '/' && !/[/-]kubepods([/.-]|$)/.test(path),
    'a cgroup that is neither the root nor the pods’',
  ),
);

export const NETWORK = v.optional(
  section({
    interface: v.optional(name),
    bandwidth: v.optional(name),
    floor: v.optional(percent(1, 50)),
    dscp: v.optional(
      v.pipe(
        v.number(DSCP),
        v.check((value) => Number.isInteger(value) && value >= 0 && value <= 63, DSCP),
      ),
    ),
    cgroups: v.optional(
      v.pipe(
        v.array(listedCgroup, 'a list of cgroups'),
        v.check((paths) => paths.length <= MOST_LISTED_CGROUPS, `at most ${MOST_LISTED_CGROUPS} cgroups`),
      ),
    ),
  }),
);

type Network = v.InferOutput<typeof NETWORK>;

/** These are warnings: earlier releases take any text for the two keys, and such a file must still start the daemon. */
export function networkFaults(network: Network): string[] {
  if (!network || Object.keys(network).length === 0) return [];
  return (['interface', 'bandwidth'] as const).flatMap((key) => {
    const [issue] = v.safeParse(REQUIRED[key], network[key]).issues ?? [];
    const got = network[key] === undefined ? 'nothing' : describeValue(network[key]);
    return issue ? `network.${key}: expected ${issue.message}, got ${got}; egress is not shaped` : [];
  });
}

/** Undefined while it is off. */
export function networkSettings(network: Network): NetworkSettings | undefined {
  if (!network?.interface || !network.bandwidth || networkFaults(network).length > 0) return undefined;
  return {
    interface: network.interface,
    bitsPerSecond: parseBitRate(network.bandwidth),
    floor: parsePercent(network.floor ?? DEFAULT_FLOOR),
    dscp: network.dscp ?? null,
    cgroups: network.cgroups ?? [],
  };
}

import * as v from 'valibot';
import { field, list, percent, section, text } from './fields.js';
import { BIT_RATE } from './values/bit-rate.js';
import { CGROUP } from './values/cgroup-path.js';
import type { Kind } from './values/kind.js';
import { DSCP } from './values/numbers.js';

/** The classifier has sixteen slots, and YARN's own cgroup takes one. */
export const MOST_LISTED_CGROUPS = 15;

const interfaceName = text(
  'an interface’s name of up to 15 characters, such as eth0',
  (value) => /^[!-~]{1,15}$/.test(value) && !/[/:]|^\.\.?$/.test(value),
);
// What only the node can tell, such as a parent of the pods, is refused there.
const LISTED_CGROUP: Kind<string> = {
  ...CGROUP,
  expected: 'a cgroup path that is neither the root nor the pods’, such as /system.slice/datanode.service',
  read(written) {
    const path = CGROUP.read(written);
    return typeof path === 'string' && /^\/$|[/-]kubepods([/.-]|$)/.test(path) ? undefined : path;
  },
};
/** Not every comma, since a mount point may be named `cpu,cpuacct`. */
const BETWEEN_PATHS = /,(?=[\s/]|$)/;

const Keys = section({
  interface: v.optional(interfaceName),
  bandwidth: v.optional(field(BIT_RATE)),
  floor: v.optional(percent(1, 50)),
  dscp: v.optional(field(DSCP)),
  cgroups: v.optional(
    v.pipe(
      list(LISTED_CGROUP, BETWEEN_PATHS),
      v.check((paths) => paths.length <= MOST_LISTED_CGROUPS, `at most ${MOST_LISTED_CGROUPS} cgroups`),
    ),
  ),
});

const isGiven = (key: 'interface' | 'bandwidth', network: v.InferOutput<typeof Keys>): boolean =>
  Object.keys(network).length === 0 || network[key] !== undefined;

/** Half of a section is a mistake, and not a way to turn shaping off. */
export const NETWORK = v.optional(
  v.pipe(
    Keys,
    v.forward(
      v.check((network) => isGiven('interface', network), 'an interface’s name, since the section is in use'),
      ['interface'],
    ),
    v.forward(
      v.check((network) => isGiven('bandwidth', network), 'a rate such as 10Gbit, since the section is in use'),
      ['bandwidth'],
    ),
  ),
);

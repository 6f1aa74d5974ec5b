import * as v from 'valibot';
import { MODES } from '../model/mode.js';
import { field, labelSelector, oneOf, section } from './fields.js';
import { RULES } from './rules.js';
import { CGROUP } from './values/cgroup-path.js';

/** The spec of a ColocationPolicy. deploy/kubernetes/crds.yaml has the API server's schema for it. */
export const PolicySpec = section({
  nodeSelector: v.optional(labelSelector),
  priority: v.optional(v.number('a number')),
  mode: v.optional(oneOf(MODES)),
  cgroupPath: v.optional(field(CGROUP)),
  ...RULES,
});

export const Policy = v.object({ name: v.string(), spec: PolicySpec });
export type Policy = v.InferOutput<typeof Policy>;

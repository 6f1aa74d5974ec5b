import * as v from 'valibot';
import { parseIds } from '../model/id-list.js';

export const storedPath = v.pipe(
  v.string(),
  v.check((text) => text.startsWith('/') && !text.split('/').includes('..')),
);
const list = v.pipe(
  v.string(),
  v.check((text) => parseIds(text) !== undefined),
);

export const StoredCpusetOriginals = v.object({
  path: storedPath,
  cgroups: v.array(
    v.object({
      path: storedPath,
      inode: v.nullable(v.number()),
      cpus: list,
      mems: list,
      staysPut: v.optional(v.boolean()),
      origin: v.optional(storedPath),
    }),
  ),
  isDelegated: v.boolean(),
  standingCpus: v.nullable(list),
});

import * as v from 'valibot';
import { DISK_LIMITS } from '../model/disk.js';
import { parseIds } from '../model/id-list.js';
import { ADOPTED_HIERARCHIES, type JournalContents } from '../model/journal.js';

// One JSON object. Every earlier format must still open, since an upgrade takes over the journal.

const VERSION = 4;

const path = v.pipe(
  v.string(),
  v.check((text) => text.startsWith('/') && !text.split('/').includes('..')),
);
const idList = v.pipe(
  v.string(),
  v.check((text) => parseIds(text) !== undefined),
);
const whole = v.pipe(v.number(), v.integer(), v.minValue(0));
const scored = v.object({ pid: whole, startTime: whole, score: v.pipe(v.number(), v.integer()) });
const optionalText = v.optional(v.string());
const hierarchy = v.picklist(ADOPTED_HIERARCHIES);
const caps = v.record(
  v.pipe(v.string(), v.regex(/^\d+:\d+$/)),
  v.record(v.picklist(DISK_LIMITS), v.pipe(whole, v.minValue(1))),
);
const egress = v.object({ interface: v.string(), index: v.pipe(whole, v.minValue(1), v.maxValue(2 ** 31 - 1)) });
const cpusets = v.object({
  path,
  cgroups: v.array(
    v.object({
      path,
      inode: v.nullable(v.number()),
      cpus: idList,
      mems: idList,
      staysPut: v.optional(v.boolean()),
      origin: v.optional(path),
    }),
  ),
  isDelegated: v.boolean(),
  standingCpus: v.nullable(idList),
});

const Stored = v.object({
  version: v.picklist([1, 2, 3, VERSION]),
  bootId: v.string(),
  cgroups: v.array(
    v.object({
      path,
      inode: whole,
      bandwidth: v.object({ quotaUs: v.nullable(whole), periodUs: whole }),
      priority: v.optional(v.union([v.literal('idle'), whole])),
    }),
  ),
  // Formats 1 to 3 lack these two.
  cpusets: v.optional(v.nullable(cpusets), null),
  egress: v.optional(v.nullable(egress), null),
  // Formats 1 and 2 lack these two.
  plannedCores: v.optional(v.nullable(v.pipe(v.number(), v.gtValue(0))), null),
  marked: v.optional(v.nullable(v.object({ nodeName: v.string(), kubeconfig: optionalText })), null),
  // Format 1 lacks these three.
  memory: v.optional(v.array(v.object({ path, inode: whole, limitBytes: v.nullable(whole) })), []),
  disks: v.optional(v.array(v.object({ path, inode: whole, caps })), []),
  oomScores: v.optional(v.array(v.object({ path, inode: whole, processes: v.array(scored) })), []),
  created: v.array(v.object({ hierarchy, path })),
  adopted: v.array(
    v.object({ path, origins: v.record(hierarchy, path), podCgroup: v.nullable(v.object({ path, inode: whole })) }),
  ),
  node: v.nullable(
    v.object({
      nodeId: v.string(),
      nodeManagerStartedAt: v.number(),
      size: v.object({ vcores: whole, memoryMb: whole }),
      nodeManager: v.string(),
      resourceManagers: v.array(v.string()),
      user: v.string(),
      adminAddresses: v.optional(v.array(v.string())),
      kerberos: v.optional(
        v.object({ keytab: optionalText, principal: optionalText, resourceManagerPrincipal: optionalText }),
      ),
      tls: v.optional(v.object({ ca: optionalText, cert: optionalText, key: optionalText })),
    }),
  ),
});

export function parseJournal(text: string): JournalContents & { bootId: string } {
  const data: unknown = JSON.parse(text);
  if (v.is(v.object({ version: v.pipe(v.number(), v.gtValue(VERSION)) }), data)) {
    throw new Error(`a newer release wrote it (format ${data.version})`);
  }
  // A list of every fault in a large file would take gigabytes.
  const { version: _, ...stored } = v.parse(Stored, data, { abortEarly: true });
  return stored;
}

export const formatJournal = (contents: JournalContents, bootId: string): string =>
  `${JSON.stringify({ version: VERSION, bootId, ...contents })}\n`;

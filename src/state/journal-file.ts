import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as v from 'valibot';
import { messageOf, unlessGone } from '../model/errors.js';
import { ADOPTED_HIERARCHIES, type Journal, type JournalContents } from '../model/journal.js';
import { MIB } from '../model/units.js';
import { storedPath as path, StoredCpusetOriginals } from './cpuset-originals.js';
import { StoredDiskOriginals } from './disk-originals.js';
import { StoredEgressOriginals } from './egress-originals.js';
import { replaceFile } from './replace-file.js';

const VERSION = 4;
const MOST_BYTES = 64 * MIB;
const EMPTY: JournalContents = {
  cgroups: [],
  memory: [],
  disks: [],
  oomScores: [],
  created: [],
  adopted: [],
  node: null,
  marked: null,
  plannedCores: null,
  egress: null,
  cpusets: null,
};

const whole = v.pipe(v.number(), v.integer(), v.minValue(0));
const scored = v.object({ pid: whole, startTime: whole, score: v.pipe(v.number(), v.integer()) });
const optionalText = v.optional(v.string());
const hierarchy = v.picklist(ADOPTED_HIERARCHIES);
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
  cpusets: v.optional(v.nullable(StoredCpusetOriginals), null),
  egress: v.optional(v.nullable(StoredEgressOriginals), null),
  // Formats 1 and 2 lack these two.
  plannedCores: v.optional(v.nullable(v.pipe(v.number(), v.gtValue(0))), null),
  marked: v.optional(v.nullable(v.object({ nodeName: v.string(), kubeconfig: optionalText })), null),
  // Format 1 lacks these three.
  memory: v.optional(v.array(v.object({ path, inode: whole, limitBytes: v.nullable(whole) })), []),
  disks: v.optional(v.array(v.object({ path, inode: whole, ...StoredDiskOriginals.entries })), []),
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

/** It says what to write and whom to kill as root, so nobody else may have put it there. */
function readTrusted(file: string): string | undefined {
  const fd = unlessGone(() => openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK));
  if (fd === undefined) return undefined;
  try {
    const stat = fstatSync(fd);
    if (!stat.isFile() || stat.size > MOST_BYTES)
      throw new Error(`it is not a file of ${MOST_BYTES / MIB} MiB or less`);
    if (stat.uid !== 0 && stat.uid !== process.geteuid?.()) throw new Error(`it belongs to the user ${stat.uid}`);
    return readFileSync(fd, 'utf8');
  } finally {
    closeSync(fd);
  }
}

function load(file: string, thisBoot: string): JournalContents {
  const text = readTrusted(file);
  if (text === undefined) return EMPTY;
  const data: unknown = JSON.parse(text);
  if (v.is(v.object({ version: v.pipe(v.number(), v.gtValue(VERSION)) }), data)) {
    throw new Error(`a newer release wrote it (format ${data.version})`);
  }
  const { version: _, bootId, ...contents } = v.parse(Stored, data);
  // A reboot took the cgroups with it, but not the RM's memory or the API server's.
  return bootId === thisBoot ? contents : { ...EMPTY, node: contents.node, marked: contents.marked };
}

/** The journal as one file, replaced whole, and absent when there is nothing to undo. */
export class JournalFile implements Journal {
  contents: JournalContents;
  /** Why the last write failed. */
  error: string | null = null;
  readonly file: string;
  private readonly bootId = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  private queue: Promise<unknown> = Promise.resolve();

  /** Throws if the file is damaged: carrying on would take a throttled value for the original. */
  constructor(stateDir: string) {
    this.file = join(stateDir, 'journal.json');
    try {
      this.contents = load(this.file, this.bootId);
    } catch (error) {
      throw new Error(
        `the journal ${this.file} cannot be read: ${messageOf(error)}. It is kept as it is. ` +
          'Check YARN’s CPU quota, memory limit and disk caps, and the node’s size at the ResourceManager, then move the file away',
      );
    }
  }

  get isEmpty(): boolean {
    return isDeepStrictEqual(this.contents, EMPTY);
  }

  update(change: (contents: JournalContents) => Partial<JournalContents>): Promise<void> {
    const done = this.queue.then(() => this.write({ ...this.contents, ...change(this.contents) }));
    this.queue = done.catch(() => {});
    return done;
  }

  private async write(contents: JournalContents): Promise<void> {
    if (isDeepStrictEqual(contents, this.contents)) return;
    const text = `${JSON.stringify({ version: VERSION, bootId: this.bootId, ...contents })}\n`;
    try {
      await replaceFile(this.file, isDeepStrictEqual(contents, EMPTY) ? null : text);
    } catch (error) {
      this.error = `the journal ${this.file} cannot be written: ${messageOf(error)}`;
      throw new Error(this.error);
    }
    this.contents = contents;
    this.error = null;
  }
}

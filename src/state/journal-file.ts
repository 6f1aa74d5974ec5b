import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, unlessGone } from '../model/errors.js';
import type { Journal, JournalContents } from '../model/journal.js';
import { MIB } from '../model/units.js';
import { formatJournal, parseJournal } from './journal-format.js';
import { replaceFile } from './replace-file.js';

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
  const { bootId, ...contents } = parseJournal(text);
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
    const text = formatJournal(contents, this.bootId);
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

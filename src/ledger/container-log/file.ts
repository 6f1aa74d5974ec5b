import { constants, type Stats } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { codeOf, isGone } from '../../model/errors.js';
import { inContainerDirectory, type LogPlaces, O_PATH, pathOf, refusal } from './directory.js';

const { O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_WRONLY } = constants;
// As a job's own logs are under LinuxContainerExecutor, where the directory's group is the NodeManager's.
const MODE = 0o640;
// A restart or a reload of the daemon leaves a file behind, and few containers are slowed through this many.
const NAMES = ['cotenant.log', ...[2, 3, 4, 5, 6, 7, 8, 9].map((number) => `cotenant.${number}.log`)];

/** A write, a link, a move or a new owner each changes the ctime, and no user can set that. */
async function stampOf(file: FileHandle): Promise<string | undefined> {
  const stats = await file.stat({ bigint: true });
  const { dev, ino, uid, size, ctimeNs, nlink } = stats;
  return stats.isFile() && nlink === 1n ? [dev, ino, uid, size, ctimeNs].join() : undefined;
}

async function closing<Result>(file: FileHandle, use: (file: FileHandle) => Promise<Result>): Promise<Result> {
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

/**
 * One container's cotenant.log. It writes only to a file that it has created itself, and that nobody has touched since.
 * Whatever else has the name is left alone, and the next name is taken.
 */
export class LogFile {
  private made: { dir: string; name: string; stamp: string | undefined } | undefined;

  constructor(private readonly container: string) {}

  /** `text` takes the place of the last. The last name is kept for a text that `hasEnding`. */
  async write(places: LogPlaces, text: string, hasEnding: boolean): Promise<void> {
    const names = hasEnding ? NAMES : NAMES.slice(0, -1);
    const errors: unknown[] = [];
    // The container has a directory under each, and all are aggregated.
    const dirs = places.dirs.toSorted((a, b) => Number(b === this.made?.dir) - Number(a === this.made?.dir));
    for (const dir of dirs) {
      try {
        return await inContainerDirectory(places, dir, this.container, async (directory, owner) => {
          if (!(await this.rewrite(directory, text)))
            this.made = { dir, ...(await create(directory, owner, names, text)) };
        });
      } catch (error) {
        errors.push(error);
      }
    }
    throw errors.find((error) => !isGone(error)) ?? errors[0];
  }

  private async rewrite(directory: FileHandle, text: string): Promise<boolean> {
    const { made } = this;
    if (!made?.stamp) return false;
    const found = await open(`${pathOf(directory)}/${made.name}`, O_PATH | O_NOFOLLOW).catch((error: unknown) =>
      // Rolling aggregation deletes what it has uploaded.
      isGone(error) ? undefined : Promise.reject(error),
    );
    if (!found) return false;
    return closing(found, async () => {
      if ((await stampOf(found)) !== made.stamp) return false;
      // This opens the very file that was checked. Its owner may hold a lease on it, which must not be waited for.
      await closing(await open(pathOf(found), O_WRONLY | O_NONBLOCK), async (file) => {
        try {
          // In this order, aggregation never finds it empty.
          await file.writeFile(text);
          await file.truncate(Buffer.byteLength(text));
        } finally {
          made.stamp = await stampOf(file);
        }
      });
      return true;
    });
  }
}

async function create(
  directory: FileHandle,
  { uid, gid }: Stats,
  names: string[],
  text: string,
): Promise<{ name: string; stamp: string | undefined }> {
  for (const name of names) {
    const path = `${pathOf(directory)}/${name}`;
    const made = await open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW, MODE).catch((error: unknown) =>
      codeOf(error) === 'EEXIST' ? undefined : Promise.reject(error),
    );
    if (!made) continue;
    return closing(made, async (file) => {
      try {
        // Without CAP_FOWNER, the mode can be set only while the file is root's.
        await file.chmod(MODE);
        await file.chown(uid, gid);
        await file.writeFile(text);
      } catch (error) {
        // Or each try on a full disk would use up a name.
        await unlink(path).catch(() => {});
        throw error;
      }
      return { name, stamp: await stampOf(file) };
    });
  }
  throw refusal('every name for it is taken');
}

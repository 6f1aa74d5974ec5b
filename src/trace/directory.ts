import { readdirSync } from 'node:fs';
import { appendFile, mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';

// Earlier releases did not compress.
const NAME = /^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\d\.\d{3}Z)\.jsonl(?:\.gz)?$/;

const oldestFirst = (names: string[]): string[] => names.filter((name) => NAME.test(name)).sort();

export const tracesIn = (stateDir: string): string => join(stateDir, 'traces');

/** The traces' names, oldest first. */
export const namesIn = (directory: string): string[] => oldestFirst(readdirSync(directory));

/** When the file was begun, in epoch time. */
export const timeInName = (name: string): number => Date.parse(name.replace(NAME, '$1-$2-$3:$4:$5'));

/** Traces under a cap on their size together. The oldest go first, and other files are left alone. */
export class TraceDirectory {
  /** By name, oldest first. */
  private sizes = new Map<string, number>();
  private totalBytes = 0;
  private current: string | undefined;

  constructor(
    private readonly directory: string,
    private readonly mostBytes: number,
  ) {}

  /** Returns the new trace's path. */
  async begin(time: Date): Promise<string> {
    this.current = undefined;
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    const sizes = new Map<string, number>();
    let totalBytes = 0;
    for (const name of oldestFirst(await readdir(this.directory))) {
      const size = this.sizes.get(name) ?? (await stat(join(this.directory, name))).size;
      sizes.set(name, size);
      totalBytes += size;
    }
    this.sizes = sizes;
    this.totalBytes = totalBytes;
    this.current = `${time.toISOString().replace(/[-:]/g, '')}.jsonl.gz`;
    return join(this.directory, this.current);
  }

  /** A trace ends where it would pass the cap by itself, or where a write fails. */
  async append(data: Buffer): Promise<void> {
    const { current: name, sizes } = this;
    if (!name) return;
    this.current = undefined;
    const bytes = (sizes.get(name) ?? 0) + data.length;
    if (bytes > this.mostBytes) return;
    sizes.set(name, bytes);
    this.totalBytes += data.length;
    for (const [old, size] of sizes) {
      if (this.totalBytes <= this.mostBytes) break;
      if (old === name) continue;
      await rm(join(this.directory, old), { force: true });
      sizes.delete(old);
      this.totalBytes -= size;
    }
    await appendFile(join(this.directory, name), data, { mode: 0o600 });
    this.current = name;
  }
}

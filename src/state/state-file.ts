import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import * as v from 'valibot';
import { messageOf, unlessGone } from '../model/errors.js';
import { replaceFile } from './replace-file.js';

const VERSION = 1;

/** Something that is kept across a restart, but that the daemon can run without. */
export class StateFile<Data> {
  private readonly file: string;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    stateDir: string,
    name: string,
    private readonly shape: v.GenericSchema<unknown, Data>,
  ) {
    this.file = join(stateDir, `${name}.json`);
  }

  /** One that cannot be read is reported and, if it `mayMove`, put aside so that it is not written over. */
  read(warn: (warning: string) => void, mayMove: boolean): Data | undefined {
    try {
      const text = unlessGone(() => readFileSync(this.file, 'utf8'));
      return text === undefined
        ? undefined
        : v.parse(v.object({ version: v.literal(VERSION), data: this.shape }), JSON.parse(text)).data;
    } catch (error) {
      const isMoved = mayMove && this.moveAside();
      warn(`${this.file} is ignored${isMoved ? ', and kept as .bad' : ''}: ${messageOf(error)}`);
      return undefined;
    }
  }

  /** Resolves once it is durable. Null removes the file. */
  write(data: Data | null): Promise<void> {
    const text = data === null ? null : `${JSON.stringify({ version: VERSION, data })}\n`;
    const done = this.queue.then(() => replaceFile(this.file, text));
    this.queue = done.catch(() => {});
    return done;
  }

  private moveAside(): boolean {
    try {
      renameSync(this.file, `${this.file}.bad`);
      return true;
    } catch {
      return false;
    }
  }
}

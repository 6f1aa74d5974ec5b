import type * as v from 'valibot';
import { messageOf } from '../model/errors.js';
import { StateFile } from '../state/state-file.js';
import type { Log } from '../telemetry/log.js';

export interface Keepsake<Data> {
  /** What an earlier run left. */
  found: Data | undefined;
  /** Rejects if it is not durable. */
  write(data: Data | null): Promise<void>;
  /** Only warns. */
  keep(data: Data | null): Promise<void>;
}

/** What outlives a restart, apart from the journal. A dry run reads it and writes nothing. */
export class Keepsakes {
  constructor(
    private readonly stateDir: string,
    private readonly isDryRun: boolean,
    private readonly log: Log,
  ) {}

  open<Data>(name: string, shape: v.GenericSchema<unknown, Data>): Keepsake<Data> {
    const file = new StateFile(this.stateDir, name, shape);
    const warn = (warning: string | null): void => this.log.notify(`state ${name}`, 'warn', warning);
    const write = async (data: Data | null): Promise<void> => (this.isDryRun ? undefined : file.write(data));
    return {
      found: file.read(warn, !this.isDryRun),
      write,
      keep: (data) =>
        write(data).then(
          () => warn(null),
          (error: unknown) => warn(`${name}.json cannot be written, so a restart would lose it: ${messageOf(error)}`),
        ),
    };
  }
}

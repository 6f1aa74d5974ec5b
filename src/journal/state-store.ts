import type * as v from 'valibot';
import { messageOf } from '../model/errors.js';
import { StateFile } from './state-file.js';

export interface StoredState<Data> {
  /** What an earlier run left. */
  found: Data | undefined;
  /** Rejects if it is not durable. */
  write(data: Data | null): Promise<void>;
  /** Reports a failure, and does not reject. */
  keep(data: Data | null): Promise<void>;
}

/** What outlives a restart, apart from the journal. A dry run reads it and writes nothing. */
export class StateStore {
  constructor(
    private readonly stateDir: string,
    private readonly isDryRun: boolean,
    private readonly onIgnored: (name: string, warning: string) => void,
    /** Null means that the file is well again. */
    private readonly onWriteError: (name: string, error: string | null) => void = () => {},
  ) {}

  open<Data>(name: string, shape: v.GenericSchema<unknown, Data>): StoredState<Data> {
    const file = new StateFile(this.stateDir, name, shape);
    const warn = (error: string | null): void => this.onWriteError(name, error);
    const write = async (data: Data | null): Promise<void> => (this.isDryRun ? undefined : file.write(data));
    return {
      found: file.read((warning) => this.onIgnored(name, warning), !this.isDryRun),
      write,
      keep: (data) =>
        write(data).then(
          () => warn(null),
          (error: unknown) => warn(`${name}.json cannot be written, so a restart would lose it: ${messageOf(error)}`),
        ),
    };
  }
}

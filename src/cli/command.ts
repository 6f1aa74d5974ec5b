import type { LoadedConfig, LoadOptions } from '../config/load.js';
import { toPublic } from '../model/public-names.js';

export interface Invocation extends LoadedConfig {
  flags: Partial<Record<'json' | 'watch' | 'dry-run' | 'throttle-only' | 'release' | 'csv', boolean>> &
    Partial<
      Record<'cpu' | 'memory' | 'for' | 'node' | 'output' | 'application' | 'at' | 'since' | 'until' | 'by', string>
    >;
  operands: string[];
  /** As they were given. */
  configFile: string | undefined;
  settings: string[];
  /** Reads the configuration again. */
  load(options?: LoadOptions): LoadedConfig;
}

/** Returns the exit status. */
export type Command = (invocation: Invocation) => Promise<number>;

export function printJson(data: unknown): void {
  console.log(JSON.stringify(data, toPublic, 2));
}

export function requireRoot(command: string): void {
  if (process.geteuid?.() !== 0) throw new Error(`${command} needs root`);
}

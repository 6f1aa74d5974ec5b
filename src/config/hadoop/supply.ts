import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../model/errors.js';
import type { ConfiguredSizes, Resources } from '../../model/hadoop.js';
import { unknownWords } from './addresses.js';
import { readConfDir } from './conf-dir.js';
import { allocationBound, nodeSize } from './node-size.js';
import { type Environment, type Found, Unresolved } from './properties.js';
import { ESSENTIAL, OPTIONAL, type Own } from './suppliers.js';

export interface DerivedValue {
  key: string;
  value: unknown;
  origin: string;
}

export interface DerivedConfig {
  values: DerivedValue[];
  problems: string[];
  warnings: string[];
  stated: ConfiguredSizes;
}

/** What a NodeManager's process shows. */
export interface RunningNodeManager {
  confDir: string;
  workDir: string;
  env: Environment;
  /** Why a value from its files may not be used. */
  whyNotTaken(derived: DerivedValue): string | null;
}

export const isConfDir = (dir: string): boolean =>
  ['yarn-site.xml', 'core-site.xml'].some((name) => existsSync(join(dir, name)));

/**
 * Works out only the keys that the operator has not set, so that an own value gets round a bad one of Hadoop's.
 * Throws a UsageError for a file that cannot be read.
 */
export function deriveConfig(dir: string, env: Environment, own: Own): DerivedConfig {
  const problems: string[] = [];
  const warnings: string[] = [];
  const values: DerivedConfig['values'] = [];
  const directory = readConfDir(dir, env, (warning) => warnings.push(warning));
  if (!existsSync(join(dir, 'yarn-site.xml'))) warnings.push(`${dir} has no yarn-site.xml, so YARN's defaults apply`);

  const attempt = <T>(read: () => T, essentialKey?: string): T | undefined => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Unresolved || error instanceof UsageError)) throw error;
      const { message } = error;
      if (essentialKey && error instanceof UsageError) problems.push(`${message}; correct it, or set ${essentialKey}`);
      else if (essentialKey) warnings.push(`${message}; set ${essentialKey}`);
      else if (!warnings.some((warning) => warning.startsWith(message))) warnings.push(`${message}; it is ignored`);
      return undefined;
    }
  };
  for (const [key, supplier] of Object.entries({ ...ESSENTIAL, ...OPTIONAL }).filter(([key]) => !own.has(key))) {
    const found = attempt(() => supplier(directory, own), key in ESSENTIAL ? key : undefined);
    const origin = [...new Set(found?.origins)].join(', ') || "Hadoop's default";
    if (found) values.push({ key, value: found.value, origin });
  }
  warnings.push(...(attempt(() => unknownWords(directory.properties)) ?? []));
  const figures = (read: (resource: keyof Resources) => Found<number> | undefined): Partial<Resources> => {
    const found = (['vcores', 'memoryMb'] as const).map((key) => [key, attempt(() => read(key))?.value]);
    return Object.fromEntries(found.filter(([, value]) => value !== undefined));
  };
  const stated = {
    size: figures((key) => nodeSize(directory.sizing, key)),
    minimum: figures((key) => allocationBound(directory.properties, 'minimum', key)),
    maximum: figures((key) => allocationBound(directory.properties, 'maximum', key)),
  };
  return { values, problems, warnings, stated };
}

/** The same for a directory that no operator has vouched for. */
export function deriveFromNodeManager(nodeManager: RunningNodeManager, own: Own): DerivedConfig {
  const { confDir, workDir, env } = nodeManager;
  const derived = deriveConfig(confDir, env, { ...own, workDir });
  const warnings = [...derived.warnings];
  const values = derived.values.filter(({ key, value, origin }) => {
    const why = nodeManager.whyNotTaken({ key, value, origin });
    if (why) warnings.push(`${origin}: this is not taken for ${key}, since ${why}; set that key if it is right`);
    return !why;
  });
  return {
    ...derived,
    warnings,
    values: [...values, { key: 'yarn.confDir', value: confDir, origin: 'the running NodeManager' }],
  };
}

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../model/errors.js';
import { nodeManagerUrl, resourceManagerSuffixes, resourceManagerUrl, unknownWords } from './addresses.js';
import { type HadoopFacts, readFacts } from './facts.js';
import { type Folder, readFolder } from './folder.js';
import { nodeSize } from './node-size.js';
import { type Environment, type Found, Unknowable } from './properties.js';

type Supplier = (folder: Folder) => Omit<Found<unknown>, 'key'> | undefined;

/** The daemon's keys that Hadoop's files can give, each in the form that an operator would write. */
const SUPPLIERS: Record<string, Supplier> = {
  'yarn.resourceManagers': ({ properties }) => {
    const urls = resourceManagerSuffixes(properties).map((suffix) => resourceManagerUrl(properties, suffix));
    return { value: urls.map(({ value }) => value), origins: urls.flatMap(({ origins }) => origins) };
  },
  'yarn.nodeManager': ({ properties }) => nodeManagerUrl(properties),
  'yarn.capacity.vcores': ({ sizing }) => nodeSize(sizing, 'vcores'),
  'yarn.capacity.memory': ({ sizing }) => {
    const found = nodeSize(sizing, 'memoryMb');
    return found && { ...found, value: found.value % 1024 === 0 ? `${found.value / 1024}Gi` : `${found.value}Mi` };
  },
  'cgroups.yarn': ({ properties }) => {
    const found = properties.text('yarn.nodemanager.linux-container-executor.cgroups.hierarchy');
    // Hadoop's default says less than discovery does, which also looks under the pods.
    return found?.origins.length ? { ...found, value: found.value.replace(/^\/*/, '/') } : undefined;
  },
};

export interface Supply {
  values: { key: string; value: unknown; origin: string }[];
  problems: string[];
  warnings: string[];
  /** Takes the RMs that are in effect, and may add to `warnings`. */
  facts(resourceManagers: string[]): HadoopFacts;
}

export const isHadoopFolder = (dir: string): boolean =>
  ['yarn-site.xml', 'core-site.xml'].some((name) => existsSync(join(dir, name)));

/**
 * Works out only the keys that `isWanted`, so that an operator's own value gets round a bad one of Hadoop's.
 * Throws a UsageError for a file that cannot be read.
 */
export function supplyFrom(dir: string, env: Environment, isWanted: (key: string) => boolean): Supply {
  const [problems, warnings, values]: [string[], string[], Supply['values']] = [[], [], []];
  const folder = readFolder(dir, env, (warning) => warnings.push(warning));
  if (!existsSync(join(dir, 'yarn-site.xml'))) warnings.push(`${dir} has no yarn-site.xml, so YARN's defaults apply`);

  for (const [key, supplier] of Object.entries(SUPPLIERS).filter(([key]) => isWanted(key))) {
    try {
      const found = supplier(folder);
      const origin = [...new Set(found?.origins)].join(', ') || "Hadoop's default";
      if (found) values.push({ key, value: found.value, origin });
    } catch (error) {
      if (error instanceof Unknowable) warnings.push(`${error.message}; set ${key}`);
      else if (error instanceof UsageError) problems.push(`${error.message}; correct it, or set ${key}`);
      else throw error;
    }
  }

  // Most facts matter to few clusters, so none of them keeps the daemon from starting.
  const attempt = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Unknowable || error instanceof UsageError)) throw error;
      if (!warnings.some((warning) => warning.startsWith(error.message)))
        warnings.push(`${error.message}; it is ignored`);
      return undefined;
    }
  };
  warnings.push(...(attempt(() => unknownWords(folder.properties)) ?? []));
  return { values, problems, warnings, facts: (urls) => readFacts(folder.properties, urls, attempt) };
}

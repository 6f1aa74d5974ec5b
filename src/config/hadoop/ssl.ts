import { join } from 'node:path';
import { type Environment, type Found, Properties } from './properties.js';
import { SiteFiles } from './site-files.js';

// The daemon is a client, but some clusters fill in only the servers' file.
const SIDES = ['client', 'server'] as const;

const readFile = (dir: string, name: string, env: Environment): Properties =>
  new Properties(new SiteFiles(dir, () => {}).read(name), env);

/** With the file that names it, which has its password too. */
export function findTruststore(
  dir: string,
  site: Properties,
  env: Environment,
): (Found<string> & { file: string }) | undefined {
  for (const side of SIDES) {
    const name = site.text(`hadoop.ssl.${side}.conf`)?.value ?? `ssl-${side}.xml`;
    const found = readFile(dir, name, env).text(`ssl.${side}.truststore.location`);
    if (found) return { ...found, file: join(dir, name) };
  }
  return undefined;
}

/** It is read when it is needed, and so is never in the configuration, which is printed and journalled. */
export function truststorePasswordIn(dir: string, name: string): string | undefined {
  const properties = readFile(dir, name, process.env);
  return SIDES.map((side) => properties.expand(`ssl.${side}.truststore.password`)?.value).find(Boolean);
}

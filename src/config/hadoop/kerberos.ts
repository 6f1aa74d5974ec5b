import { type Found, mistake, type Properties } from './properties.js';

function usesKerberos(properties: Properties): boolean {
  const rpc = properties.text('hadoop.security.authentication');
  if (rpc && !/^(simple|kerberos)$/i.test(rpc.value)) throw mistake(rpc, 'simple or kerberos');
  const web = properties.text('hadoop.http.authentication.type');
  return [rpc, web].some((found) => found?.value.toLowerCase() === 'kerberos');
}

/** It keeps its `_HOST`. Files that are shared between clusters name principals even where security is off. */
export function principalOf(
  properties: Properties,
  server: 'resourcemanager' | 'nodemanager',
): Found<string> | undefined {
  if (!usesKerberos(properties)) return undefined;
  const found = properties.text(`yarn.${server}.principal`);
  if (found && !/^[^\s@]+(@[^\s@]+)?$/.test(found.value)) throw mistake(found, 'a principal');
  return found;
}

/** Hadoop's default is the host's own keytab, which is no business of the daemon's unless the NodeManager uses it. */
export function nodeManagerKeytab(properties: Properties): Found<string> | undefined {
  return principalOf(properties, 'nodemanager') && properties.text('yarn.nodemanager.keytab');
}

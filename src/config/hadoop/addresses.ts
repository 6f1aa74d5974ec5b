import { isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { type Found, mistake, type Properties, placeOf, Unresolved } from './properties.js';

const RM = 'yarn.resourcemanager';
const NM = 'yarn.nodemanager';
const POLICY = 'yarn.http.policy';
const LOOPBACK = '127.0.0.1';
const WEB = {
  http: { key: 'webapp.address', resourceManagerPort: 8088, nodeManagerPort: 8042 },
  https: { key: 'webapp.https.address', resourceManagerPort: 8090, nodeManagerPort: 8044 },
};
const ADMIN_PORT = 8033;
const MAX_RESOURCE_MANAGERS = 100;

/** An IPv6 host has no brackets. */
interface Address {
  host: string;
  port: number;
}

type Written = Found<{ host: string; port: number | undefined }>;

function parseAddress(found: Found<string>): Written {
  // The spaces around a host name end up before the colon of each address that is made from it.
  const text = isIPv6(found.value) ? `[${found.value}]` : found.value;
  const [, ipv6, name, port] = /^(?:https?:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?:\s*:\s*(\d+))?\/?$/i.exec(text) ?? [];
  const url = `http://${ipv6 ? `[${ipv6}]` : (name ?? '')}:${port ?? ''}`;
  if (!URL.canParse(url)) throw mistake(found, found.key.includes('address') ? 'HOST:PORT' : 'a host name');
  const host = new URL(url).hostname.replace(/^\[|\]$/g, '');
  return { ...found, value: { host, port: port === undefined ? undefined : Number(port) } };
}

function addressAt(properties: Properties, key: string): Written | undefined {
  const found = properties.text(key);
  return found && parseAddress(found);
}

/** The first of `keys` that names a host. A wildcard only says where a server listens. */
function firstHost(properties: Properties, keys: string[]): Written | undefined {
  for (const key of keys) {
    const address = addressAt(properties, key);
    if (address && !['0.0.0.0', '::'].includes(address.value.host)) return address;
  }
  return undefined;
}

const anyPort = (address: Written): Unresolved =>
  new Unresolved(`${placeOf(address)} leaves the port for the server to choose`);

const textOf = ({ host, port }: Address): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;
const urlOf = (scheme: string, address: Address): string => `${scheme}://${textOf(address)}`;

/** YARN serves one scheme only, and under HTTP_AND_HTTPS that is HTTP. */
export function schemeOf(properties: Properties): { scheme: keyof typeof WEB; origins: string[] } {
  const policy = properties.text(POLICY);
  const isSecure = policy?.value.toUpperCase() === 'HTTPS_ONLY';
  return isSecure ? { scheme: 'https', origins: policy.origins } : { scheme: 'http', origins: [] };
}

/** Hadoop quietly takes the default for a word that it does not know, and it does not trim the policy. */
export function unknownWords(properties: Properties): string[] {
  const check = (key: string, known: RegExp, warning: string): string[] => {
    const found = properties.expand(key);
    return found && !found.value.includes('${') && !known.test(found.value) ? [`${placeOf(found)} ${warning}`] : [];
  };
  return [
    ...check(
      POLICY,
      /^(\s*(HTTP_ONLY|HTTP_AND_HTTPS)\s*|HTTPS_ONLY)$/i,
      'is not exactly HTTP_ONLY, HTTPS_ONLY or HTTP_AND_HTTPS, so YARN serves plain HTTP; correct it',
    ),
    ...check(`${RM}.ha.enabled`, /^\s*(true|false)\s*$/i, 'is neither true nor false, so HA is off'),
  ];
}

/** What the keys of each RM end with: `.rm1` under HA, and otherwise nothing. */
export function resourceManagerSuffixes(properties: Properties): string[] {
  const enabled = properties.text(`${RM}.ha.enabled`);
  if (!enabled || !properties.isOn(enabled.key)) return [''];
  const ids = properties.list(`${RM}.ha.rm-ids`);
  if (!ids?.value.length) throw mistake(enabled, `${RM}.ha.rm-ids to be set as well`);
  if (!ids.value.every((id) => /^[^\s.]\S{0,99}$/.test(id))) throw mistake(ids, 'ids with commas between them');
  if (ids.value.length > MAX_RESOURCE_MANAGERS) throw mistake(ids, `at most ${MAX_RESOURCE_MANAGERS} ids`);
  return ids.value.map((id) => `.${id}`);
}

function resourceManagerAddress(
  properties: Properties,
  service: string,
  suffix: string,
  defaultPort: number,
): Found<Address> {
  const key = `${RM}.${service}${suffix}`;
  const hostKey = `${RM}.hostname${suffix}`;
  const own = addressAt(properties, key);
  // Under HA the key without an id is no fallback, not even for its port.
  if (suffix && !own && !properties.text(hostKey)) {
    const ids = properties.text(`${RM}.ha.rm-ids`);
    throw mistake(ids ?? { key, value: '', origins: [] }, `${hostKey} or ${key} to be set`);
  }
  if (own?.value.port === 0) throw anyPort(own);
  // With no host anywhere, the NodeManager too looks for the RM on this machine.
  const named = firstHost(properties, [
    key,
    hostKey,
    `${RM}.resource-tracker.address${suffix}`,
    `${RM}.address${suffix}`,
    ...Object.values(WEB).map((web) => `${RM}.${web.key}${suffix}`),
  ]);
  return {
    key,
    value: { host: named?.value.host ?? LOOPBACK, port: own?.value.port ?? defaultPort },
    origins: [...(own?.origins ?? []), ...(named?.origins ?? [])],
  };
}

export function resourceManagerUrl(properties: Properties, suffix: string): Found<string> {
  const { scheme, origins } = schemeOf(properties);
  const address = resourceManagerAddress(properties, WEB[scheme].key, suffix, WEB[scheme].resourceManagerPort);
  return { ...address, value: urlOf(scheme, address.value), origins: [...address.origins, ...origins] };
}

/** One for each of `urls`, which may be in another order, or under another scheme or port. All of them, or none. */
export function adminAddresses(properties: Properties, urls: string[]): Found<string>[] | undefined {
  const known = resourceManagerSuffixes(properties).map((suffix) => ({
    suffix,
    web: new URL(resourceManagerUrl(properties, suffix).value),
  }));
  const found = urls.flatMap((url) => {
    const { host, hostname } = new URL(url);
    const onHost = known.filter(({ web }) => web.hostname === hostname);
    const match = onHost.length === 1 ? onHost[0] : onHost.find(({ web }) => web.host === host);
    return match ? resourceManagerAddress(properties, 'admin.address', match.suffix, ADMIN_PORT) : [];
  });
  return found.length === urls.length ? found.map((one) => ({ ...one, value: textOf(one.value) })) : undefined;
}

export function nodeManagerUrl(properties: Properties): Found<string> {
  const { scheme, origins } = schemeOf(properties);
  const key = `${NM}.${WEB[scheme].key}`;
  const own = addressAt(properties, key);
  if (own && !own.value.port) throw anyPort(own);
  // A certificate or a service ticket is for the host's name, so loopback will not do.
  const needsName = scheme === 'https' || properties.text('hadoop.http.authentication.type')?.value === 'kerberos';
  const named = firstHost(
    properties,
    needsName ? [key, `${NM}.hostname`, `${NM}.bind-host`] : [`${NM}.bind-host`, key],
  );
  const host = named?.value.host ?? (needsName ? hostname() : LOOPBACK);
  return {
    key,
    value: urlOf(scheme, { host, port: own?.value.port ?? WEB[scheme].nodeManagerPort }),
    origins: [...(own?.origins ?? []), ...(named?.origins ?? []), ...origins],
  };
}

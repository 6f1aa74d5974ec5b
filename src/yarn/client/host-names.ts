import { lookup, lookupService } from 'node:dns/promises';
import { hostname, networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

const LOOKUP_MS = 2000;

const isLoopback = (host: string): boolean => /^(localhost|127\.0\.0\.1|0\.0\.0\.0|\[?::1?\]?)$/.test(host);

/** Such an address says where to connect, but principals and certificates bear the host's full name. */
export const isThisHost = (host: string): boolean => isLoopback(host) || host === hostname().toLowerCase();

async function lookUpAndBack(name: string): Promise<string> {
  return (await lookupService((await lookup(name)).address, 0)).hostname;
}

/** As Hadoop finds it: by a look-up of the address and back, in lower case. Loopback stands for this host. */
export async function fqdnOf(host: string): Promise<string> {
  const name = isLoopback(host) ? hostname() : host;
  const found = lookUpAndBack(name).catch(() => name);
  return (await Promise.race([found, sleep(LOOKUP_MS, name, { ref: false })])).toLowerCase();
}

export async function expandPrincipal(principal: string, host: string): Promise<string> {
  const placeholder = /(?<=\/)_HOST(?=@|$)/;
  return placeholder.test(principal) ? principal.replace(placeholder, await fqdnOf(host)) : principal;
}

/** The host in a server's principal. Whether an alias is resolved is for krb5.conf to say. */
export async function serviceHostOf(host: string): Promise<string> {
  return isThisHost(host) ? fqdnOf(host) : host;
}

/** `HOST:PORT`, where an IPv6 host may be in brackets. */
export function splitAddress(address: string): { host: string; port: number } {
  const colon = address.lastIndexOf(':');
  return { host: address.slice(0, colon).replace(/^\[(.*)\]$/, '$1'), port: Number(address.slice(colon + 1)) };
}

export async function addressesOf(host: string): Promise<string[]> {
  const found = lookup(host.replace(/^\[|\]$/g, ''), { all: true }).catch(() => []);
  return (await Promise.race([found, sleep(LOOKUP_MS, [], { ref: false })])).map(({ address }) => address);
}

/** Whether the name stands for that address, or for one of this machine. */
export async function isHereOrAt(host: string, other: string | null): Promise<boolean> {
  const addresses = await addressesOf(host);
  const own = Object.values(networkInterfaces()).flatMap((all) => all?.map((one) => one.address) ?? []);
  return addresses.some((address) => address === other || address.startsWith('127.') || own.includes(address));
}

export const isLocal = (host: string): Promise<boolean> => isHereOrAt(host, null);

import { isIP } from 'node:net';
import { Advice, type Kind, patternOf, suggest } from './kind.js';

/** Undefined unless the text is `HOST:PORT`. No host means every interface. */
export function parseListen(address: string): { host: string | undefined; port: number } | undefined {
  const [, ipv6, name, port] = /^(?:\[(.+)\]|([\w.-]*)):(\d{1,5})$/.exec(address) ?? [];
  if (port === undefined || Number(port) > 65535 || (ipv6 && isIP(ipv6) !== 6)) return undefined;
  return { host: ipv6 ?? (name || undefined), port: Number(port) };
}

const HOST = /^[\w.-]+$/;
const WITH_PORT = { type: 'string', pattern: String.raw`:\d` };
/** Hadoop's ports for HTTPS, and the usual ones of a proxy. */
const HTTPS_PORTS = [8090, 8044, 443, 8443];
/** The ResourceManager's and the NodeManager's RPC, which yarn-site.xml has beside the web addresses. */
const RPC_PORTS = [8030, 8031, 8032, 8033, 8040, 8041];
/** What YARN's own servers have at their root. Any other path is taken for a proxy's prefix. */
const PAGE = RegExp(
  [
    '^/cluster(/(apps?|appattempt|cluster|container|nodelabels|nodes|scheduler)(/.*)?)?$',
    '^/node(/(allApplications|allContainers|application|container|containerlogs|node)(/.*)?)?$',
    '^/(ui2(/.*)?|proxy/application_.*|conf|jmx|logs|stacks)$',
    '/ws/v1(/.*)?$',
  ].join('|'),
);

export const LISTEN: Kind<string> = {
  expected: 'HOST:PORT, such as 127.0.0.1:10190',
  json: WITH_PORT,
  read(text) {
    const address = text.replace(/^http:\/\/([^/]*)(\/(metrics|healthz|readyz)?)?$/i, '$1').replace(/^\*:/, ':');
    if (parseListen(address)) return address;
    if (!parseListen(`:${text}`)) return undefined;
    return new Advice(`write 127.0.0.1:${text} for this machine alone, or :${text} for every interface`);
  },
};

export const ADMIN_ADDRESS: Kind<string> = {
  expected: 'HOST:PORT, such as rm1:8033',
  json: WITH_PORT,
  read(text) {
    if (parseListen(text)?.host) return text;
    const host = /^https?:\/\/([\w.-]+)(:\d+)?(\/[^@]*)?$/i.exec(text)?.[1] ?? text;
    return suggest(HOST.test(host) ? [`${host}:8033`] : []);
  },
};

/** Without a scheme it needs a port, or any word would pass for a host. */
export function webAddress(usualPort: number): Kind<string> {
  return {
    expected: `a URL such as http://host:${usualPort}, without a password or a query`,
    json: { type: 'string', pattern: patternOf(String.raw`[\s\S]*(?:https?://|:\d)[\s\S]*`) },
    read(text) {
      const [, written, authority = '', path = '', query] =
        /^(?:(https?):\/\/)?([^\s/\\?#@]+)(\/[^\s?#]*)?([?#]\S*)?$/i.exec(text) ?? [];
      const { host, port } = parseListen(authority) ?? {};
      if (!written && !(host && port)) return suggest(HOST.test(authority) ? [`http://${authority}:${usualPort}`] : []);
      if (!written && RPC_PORTS.includes(Number(port)))
        return suggest([`http://${authority.replace(/\d+$/, String(usualPort))}`], `${port} is a port for RPC`);
      const scheme = written?.toLowerCase() ?? (HTTPS_PORTS.includes(Number(port)) ? 'https' : 'http');
      const whole = path.replace(/\/+$/, '');
      const prefix = whole.replace(PAGE, '');
      const url = `${scheme}://${authority}${prefix}`;
      // A second address is not a prefix.
      if (prefix.includes(',')) return undefined;
      // A page's query goes with the page. Any other may be what a proxy needs.
      return URL.canParse(url) && (!query || prefix !== whole) ? url : undefined;
    },
  };
}

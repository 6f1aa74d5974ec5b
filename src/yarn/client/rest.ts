import * as v from 'valibot';
import { FIRST_FAULT, parseJson, type Reply, type Request, send } from '../../http/client.js';
import { codeOf, fault } from '../../model/errors.js';
import type { TlsFiles } from '../../model/hadoop.js';
import { UNKNOWN_AUTHORITY } from './advice.js';
import { fqdnOf, isThisHost } from './host-names.js';
import type { Login } from './kerberos/login.js';
import { Spnego } from './kerberos/spnego.js';

const RemoteException = v.object({ RemoteException: v.object({ message: v.string() }) });

/** A standby's answer. It is not followed here. */
export class Redirect extends Error {
  readonly code = 'REDIRECT';
  constructor(
    from: string,
    readonly origin: string,
  ) {
    super(`${from} redirects to ${origin}`);
  }
}

export interface RestOptions {
  /** For simple authentication. */
  user: string;
  login?: Login;
  tls?: TlsFiles;
  /** Aborts reads only: a write that was cut off may still land. */
  signal?: AbortSignal;
}

/** The web services of one Hadoop server. */
export class HadoopRest {
  calls = 0;
  private readonly spnego: Spnego;
  /** Hadoop's files often name a truststore that is stale or absent, so it is read only for a server that needs it. */
  private usesTruststore = false;

  constructor(
    /** A NodeManager in a pod moves. */
    public baseUrl: string,
    private readonly options: RestOptions,
  ) {
    this.spnego = new Spnego(options.login);
  }

  async get<Shape extends v.GenericSchema>(
    path: string,
    shape: Shape,
    limits?: Pick<Request, 'maxBytes' | 'deadlineMs'>,
  ): Promise<v.InferOutput<Shape>> {
    const data = await this.call(path, { method: 'GET', signal: this.options.signal, ...limits });
    const result = v.safeParse(shape, data, FIRST_FAULT);
    if (result.success) return result.output;
    const what = v.getDotPath(result.issues[0]) ?? 'not JSON';
    throw fault('UNEXPECTED_REPLY', `${this.baseUrl}${path}: unexpected reply (${what})`);
  }

  async post(path: string, body: object): Promise<void> {
    // The last header is for clusters with the CSRF filter on.
    const headers = { 'content-type': 'application/json', 'x-xsrf-header': 'cotenant' };
    await this.call(path, { method: 'POST', headers, body: JSON.stringify(body) });
  }

  private async call(path: string, request: Request): Promise<unknown> {
    this.calls++;
    const url = new URL(this.baseUrl.replace(/\/+$/, '') + path);
    url.searchParams.set('user.name', this.options.user);
    const exchange = async (): Promise<Reply> => {
      const tls = url.protocol === 'https:' ? await this.tlsFor(url.hostname) : undefined;
      return this.spnego.exchange(url, (proof) =>
        send(url, { ...request, tls, headers: { accept: 'application/json', ...request.headers, ...proof } }),
      );
    };
    const { usesTruststore } = this;
    const reply = await exchange().catch((error: unknown) => {
      const code = codeOf(error) ?? '';
      // The server's certificate may be the one that gets mended.
      if (code === 'TRUSTSTORE') this.usesTruststore = false;
      if (!this.options.tls?.truststore || !UNKNOWN_AUTHORITY.test(code)) throw error;
      // The handshake failed, so nothing has been sent.
      this.usesTruststore = !usesTruststore;
      return exchange();
    });
    if (reply.status === 200) return parseJson(reply.body);
    throw this.failureOf(url, reply);
  }

  private async tlsFor(host: string): Promise<Request['tls']> {
    const { tlsOptions } = await import('../../http/tls.js');
    const { tls: files = {} } = this.options;
    const store = this.usesTruststore ? files.truststore : undefined;
    const trusted =
      store && (await (await import('./truststore.js')).readTruststore(store, files.truststorePasswordFile));
    return tlsOptions(files, isThisHost(host) ? await fqdnOf(host) : undefined, trusted);
  }

  private failureOf(url: URL, { status, headers: { location }, body }: Reply): Error {
    if (status >= 300 && status < 400 && location && URL.canParse(location, url.href)) {
      return new Redirect(url.origin, new URL(location, url).origin);
    }
    const data = parseJson(body);
    const detail = v.is(RemoteException, data) ? `: ${data.RemoteException.message.slice(0, 200)}` : '';
    return fault(`HTTP_${status}`, `${url.origin}${url.pathname}: HTTP ${status}${detail}`);
  }
}

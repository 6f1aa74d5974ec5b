import * as v from 'valibot';
import { send } from '../http/client.js';

const RemoteException = v.object({ RemoteException: v.object({ message: v.string() }) });

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The web services of one Hadoop server. `signal` aborts reads only: a write that was cut off may still land. */
export class HadoopRest {
  constructor(
    readonly baseUrl: string,
    private readonly user: string,
    private readonly signal?: AbortSignal,
  ) {}

  async get<Shape extends v.GenericSchema>(path: string, shape: Shape): Promise<v.InferOutput<Shape>> {
    const result = v.safeParse(shape, await this.call(path));
    if (result.success) return result.output;
    const message = `${this.baseUrl}${path}: unexpected reply (${v.getDotPath(result.issues[0]) ?? 'not JSON'})`;
    throw Object.assign(new Error(message), { code: 'UNEXPECTED_REPLY' });
  }

  async post(path: string, body: object): Promise<void> {
    await this.call(path, JSON.stringify(body));
  }

  private async call(path: string, body?: string): Promise<unknown> {
    const url = new URL(this.baseUrl.replace(/\/+$/, '') + path);
    url.searchParams.set('user.name', this.user);
    // The last header is for clusters with the CSRF filter on.
    const posting = { 'content-type': 'application/json', 'x-xsrf-header': 'cotenant' };
    const headers = { accept: 'application/json', ...(body ? posting : {}) };
    const reply = await send(url, {
      method: body ? 'POST' : 'GET',
      headers,
      body,
      signal: body ? undefined : this.signal,
    });
    const data = parseJson(reply.body);
    if (reply.status === 200) return data;
    const detail = v.is(RemoteException, data) ? `: ${data.RemoteException.message.slice(0, 200)}` : '';
    throw Object.assign(new Error(`${url.origin}${url.pathname}: HTTP ${reply.status}${detail}`), {
      code: `HTTP_${reply.status}`,
    });
  }
}

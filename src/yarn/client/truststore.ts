import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { basename, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { truststorePasswordIn } from '../../config/hadoop/ssl.js';
import { decodeText, readWhole } from '../../config/text-file.js';
import { fault, messageOf } from '../../model/errors.js';
import { MIB } from '../../model/units.js';

const CONVERTER = fileURLToPath(new URL('./truststore-to-pem.js', import.meta.url));
// One that holds every host's certificate has about a kilobyte for each.
const MAX_BYTES = 16 * MIB;
// The file says how many rounds its key takes.
const DEADLINE_MS = 30_000;

let last: { digest: string; pem: Promise<string> } | undefined;

function readPassword(path: string | undefined): string | undefined {
  if (path === undefined) return undefined;
  if (path.endsWith('.xml')) return truststorePasswordIn(dirname(path), basename(path));
  return decodeText(readWhole(path, MIB)).replace(/\n$/, '');
}

/** In a process of its own, since the library would keep its memory here, and derives keys without yielding. */
async function convert(input: string): Promise<string> {
  const running = promisify(execFile)(process.execPath, [CONVERTER], {
    timeout: DEADLINE_MS,
    maxBuffer: 2 * MAX_BYTES,
  });
  // The exit status tells of a child that ended early.
  running.child.stdin?.on('error', () => {}).end(input);
  const { stdout } = await running.catch((error: { stderr?: string }) => {
    // Only the library's own refusal would be the same at the next try.
    if (!error.stderr) last = undefined;
    throw new Error(error.stderr?.trim() || 'it could not be converted');
  });
  if (stdout === '') throw new Error('it holds no certificate');
  return stdout;
}

/** The certificates of a JKS or PKCS12 file, as PEM. The files are read each time, so that renewed ones need no restart. */
export async function readTruststore(path: string, passwordFile: string | undefined): Promise<string> {
  try {
    const input = JSON.stringify({
      store: readWhole(path, MAX_BYTES).toString('base64'),
      password: readPassword(passwordFile),
    });
    const digest = createHash('sha256').update(input).digest('hex');
    if (last?.digest !== digest) last = { digest, pem: convert(input) };
    return await last.pem;
  } catch (error) {
    throw fault('TRUSTSTORE', `the truststore ${path} cannot be used: ${messageOf(error)}`);
  }
}

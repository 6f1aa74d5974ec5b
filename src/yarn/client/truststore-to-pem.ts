// The program that truststore.ts runs. The password comes on the standard input, where other users cannot see it.
import { json } from 'node:stream/consumers';
import { toPem } from 'jks-js';
import { messageOf } from '../../model/errors.js';

try {
  const { store, password = '' } = (await json(process.stdin)) as { store: string; password?: string };
  // Java trusts the certificate of a private key's entry too.
  const certificates = Object.values(toPem(Buffer.from(store, 'base64'), password)).flatMap(
    ({ ca, cert }) => ca ?? cert ?? [],
  );
  process.stdout.write(certificates.join('\n'));
} catch (error) {
  process.stderr.write(messageOf(error).slice(0, 200));
  process.exitCode = 1;
}

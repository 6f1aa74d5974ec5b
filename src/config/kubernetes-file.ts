// The files that Kubernetes' own programs read, taken as their YAML library takes them.
import * as v from 'valibot';
import { readYamlFile } from './yaml-file.js';

const TRUE = ['y', 'Y', 'yes', 'Yes', 'YES', 'on', 'On', 'ON'];
const FALSE = ['n', 'N', 'no', 'No', 'NO', 'off', 'Off', 'OFF'];

/** That library has the booleans of YAML 1.1. */
export const kubernetesFlag = v.pipe(
  v.nullish(v.union([v.boolean(), v.picklist([...TRUE, ...FALSE])]), false),
  v.transform((value) => (typeof value === 'string' ? TRUE.includes(value) : value)),
);

interface Options {
  /** The error for a bad key, given its dotted path. */
  describe(key: string | null): string;
  holdsSecrets?: boolean;
  mayBeEmpty?: boolean;
}

/** Only the first document counts, and the last of a repeated key. */
export function readKubernetesFile<Shape extends v.GenericSchema>(
  path: string,
  shape: Shape,
  { describe, holdsSecrets = false, mayBeEmpty = false }: Options,
): v.InferOutput<Shape> {
  const { data } = readYamlFile(path, { isLenient: true, holdsSecrets });
  if (data === null && !mayBeEmpty) throw new Error(`${path} is empty`);
  if (typeof data !== 'object') throw new Error(`${path} holds plain text, where YAML or JSON keys were expected`);
  // The library's own messages would quote a value, which may be a secret.
  const result = v.safeParse(shape, data ?? {}, { abortEarly: true });
  if (!result.success) throw new Error(describe(v.getDotPath(result.issues[0])));
  return result.output;
}

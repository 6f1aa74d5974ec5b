import { fileURLToPath } from 'node:url';
import { MAIN } from '../rigs/cli.js';

const SABOTEUR = fileURLToPath(new URL('saboteur.cjs', import.meta.url));

/** The argv of the built program with one of saboteur.cjs's faults. */
export const sabotaged = (fault) => [
  'env',
  `FAULT=${JSON.stringify(fault)}`,
  ...[process.execPath, '--require', SABOTEUR, MAIN],
];

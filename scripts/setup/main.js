import { Interrupted } from './command.js';

/**
 * Runs a script's body, which resolves with the exit status.
 * @param {() => Promise<number>} body
 */
export async function main(body) {
  try {
    process.exitCode = await body();
  } catch (error) {
    console.error(`cotenant: ${error instanceof Error ? error.message : error}`);
    process.exitCode = error instanceof Interrupted ? 130 : 1;
  }
}

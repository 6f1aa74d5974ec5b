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

// These would point every daemon under test at the caller's own clusters.
for (const name of ['HADOOP_CONF_DIR', 'KUBERNETES_SERVICE_HOST']) delete process.env[name];

import { build } from './build.js';
import { setUpHadoop } from './hadoop.js';
import { setUpPackages } from './packages.js';
import { runInSandbox, setUpSandbox } from './sandbox.js';

/**
 * Sets everything up, then runs a program on a sandbox node that can start Hadoop.
 * @param {string} program
 * @param {string[]} args
 * @param {() => Promise<void>} [setUpMore]
 * @param {number} [memoryGib] the sandbox's, if it needs more than usual
 */
export async function runScenario(program, args, setUpMore, memoryGib) {
  // First, so that a machine that cannot run it downloads nothing.
  await setUpSandbox();
  await setUpPackages();
  await build();
  const env = await setUpHadoop();
  await setUpMore?.();
  return runInSandbox([process.execPath, program, ...args], { env, memoryGib });
}

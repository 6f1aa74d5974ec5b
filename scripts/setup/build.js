// The compilers, and then the build. The npm packages come first.
import { existsSync } from 'node:fs';
import { install, installPrograms } from './apt.js';
import { hasProgram, run, say } from './command.js';
import { Unavailable } from './unavailable.js';

/** The daemon builds without these, and the tests that need eBPF then say that they were skipped. */
async function tryEbpfTools() {
  const hasLibbpf = ['/usr/include', '/usr/local/include'].some((dir) => existsSync(`${dir}/bpf/libbpf.h`));
  const hasClang = process.env.CLANG || hasProgram('clang');
  try {
    await install([...(hasClang ? [] : ['clang']), ...(hasLibbpf ? [] : ['libbpf-dev'])]);
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    say(`Going on without eBPF: ${error.message}`);
  }
}

export async function build() {
  await installPrograms({ 'c++': 'g++', make: 'make', python3: 'python3' });
  await tryEbpfTools();
  say('Building');
  if ((await run(['npm', 'run', '--silent', 'build'])) !== 0) throw new Error('the build failed');
}

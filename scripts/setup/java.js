// Fetches jars, and compiles the rigs' Java against them.
import { join } from 'node:path';
import { installPrograms } from './apt.js';
import { cacheDir } from './cache.js';
import { run, say } from './command.js';
import { Unavailable } from './unavailable.js';

const COPY_JARS = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';
const PROGRESS_EVERY_MS = 3000;

/** @type {(javaHome: string, jars: { name: string, pom: string, flags?: string[] }, dir: string) => Promise<void>} */
export async function fetchJars(javaHome, { name, pom, flags = [] }, dir) {
  await installPrograms({ mvn: 'maven' });
  say(`Downloading ${name} with Maven, into ${cacheDir}`);
  /** @type {string[]} */
  const errors = [];
  let files = 0;
  const startMs = Date.now();
  const progress = setInterval(() => {
    console.error(`    ${Math.round((Date.now() - startMs) / 1000)} s, ${files} files downloaded`);
  }, PROGRESS_EVERY_MS);
  const properties = [...flags, `-DoutputDirectory=${dir}`, '-DincludeScope=runtime'];
  // Without --update-snapshots, Maven remembers a failed download for a day.
  const status = await run(['mvn', '--batch-mode', '--update-snapshots', '--file', pom, ...properties, COPY_JARS], {
    env: { JAVA_HOME: javaHome },
    onLine(line) {
      if (line.includes('Downloaded from')) files++;
      else if (!/\[(INFO|WARNING)\]/.test(line)) errors.push(line);
    },
  }).finally(() => clearInterval(progress));
  if (status === 0) return;
  console.error(errors.join('\n'));
  throw new Unavailable(`Maven could not download ${name}`);
}

/** @type {(javaHome: string, sources: string[], jarsDir: string, dir: string) => Promise<void>} */
export async function compile(javaHome, sources, jarsDir, dir) {
  say("Compiling the rig's jobs");
  const flags = ['--release', '17', '-proc:none', '-cp', join(jarsDir, '*'), '-d', dir];
  if ((await run([join(javaHome, 'bin/javac'), ...flags, ...sources])) !== 0) {
    throw new Error(`${sources.join(' or ')} does not compile`);
  }
}

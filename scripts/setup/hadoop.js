// Hadoop's jars and the rig's own YARN application, in the cache.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { installPrograms } from './apt.js';
import { cacheDir, cached, digest } from './cache.js';
import { projectDir, run, say } from './command.js';
import { findJdk, setUpJdk } from './jdk.js';
import { Unavailable } from './unavailable.js';

const POM = join(projectDir, 'test/rigs/hadoop/pom.xml');
const JOB_SOURCE = join(projectDir, 'test/rigs/hadoop/ShellJob.java');
const COPY_JARS = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';
const PROGRESS_EVERY_MS = 3000;

export const hadoopVersion = process.env.HADOOP_VERSION || '3.4.2';
/** A release from before the REST resize. */
export const oldHadoopVersion = process.env.OLD_HADOOP_VERSION || '3.2.4';

/** @param {string} version */
const jarsDir = (version) => join(cacheDir, `hadoop-${version}`, `jars-${digest(POM)}`);
/** @param {string} version */
const jobDir = (version) => join(cacheDir, `hadoop-${version}`, `job-${digest(JOB_SOURCE)}`);

/** @type {(version: string, javaHome: string, dir: string) => Promise<void>} */
async function fetchJars(version, javaHome, dir) {
  await installPrograms({ mvn: 'maven' });
  say(`Downloading Hadoop ${version} with Maven, into ${cacheDir}`);
  /** @type {string[]} */
  const errors = [];
  let files = 0;
  const startMs = Date.now();
  const progress = setInterval(() => {
    console.error(`    ${Math.round((Date.now() - startMs) / 1000)} s, ${files} files downloaded`);
  }, PROGRESS_EVERY_MS);
  const properties = [`-Dhadoop.version=${version}`, `-DoutputDirectory=${dir}`, '-DincludeScope=runtime'];
  // Without --update-snapshots, Maven remembers a failed download for a day.
  const status = await run(['mvn', '--batch-mode', '--update-snapshots', '--file', POM, ...properties, COPY_JARS], {
    env: { JAVA_HOME: javaHome },
    onLine(line) {
      if (line.includes('Downloaded from')) files++;
      else if (!/\[(INFO|WARNING)\]/.test(line)) errors.push(line);
    },
  }).finally(() => clearInterval(progress));
  if (status === 0) return;
  console.error(errors.join('\n'));
  throw new Unavailable(`Maven could not download Hadoop ${version}`);
}

/** @type {(version: string, javaHome: string, dir: string) => Promise<void>} */
async function compileJob(version, javaHome, dir) {
  say("Compiling the rig's YARN application");
  const flags = ['--release', '17', '-proc:none', '-cp', join(jarsDir(version), '*'), '-d', dir];
  if ((await run([join(javaHome, 'bin/javac'), ...flags, JOB_SOURCE])) !== 0) {
    throw new Error(`${JOB_SOURCE} does not compile`);
  }
}

/** Returns the environment from which `installedHadoop` finds it again, under another user. */
export async function setUpHadoop(version = hadoopVersion) {
  const javaHome = await setUpJdk();
  await cached(jarsDir(version), (dir) => fetchJars(version, javaHome, dir));
  await cached(jobDir(version), (dir) => compileJob(version, javaHome, dir));
  return { COTENANT_CACHE: cacheDir, HADOOP_VERSION: version, JAVA_HOME: javaHome };
}

/** For the rig, which has no network and installs nothing. */
export function installedHadoop() {
  const javaHome = findJdk();
  const [jars, job] = [jarsDir(hadoopVersion), jobDir(hadoopVersion)];
  if (!javaHome || !existsSync(jars) || !existsSync(job)) {
    throw new Error(`Hadoop ${hadoopVersion} is not set up in ${cacheDir}. Run: npm test -- yarn`);
  }
  return { javaHome, classpath: [job, join(jars, '*')] };
}

// Hadoop's jars and the rig's own jobs, in the cache.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir, cached, digest } from './cache.js';
import { projectDir } from './command.js';
import { compile, fetchJars } from './java.js';
import { findJdk, setUpJdk } from './jdk.js';

const POM = join(projectDir, 'test/rigs/hadoop/pom.xml');
const SOURCES = [
  'hadoop/ShellJob',
  'hadoop/BusyJvm',
  'hadoop/HeapJvm',
  'hadoop/HdfsLoad',
  'frameworks/MapReduceSums',
  'frameworks/Gate',
].map((name) => join(projectDir, `test/rigs/${name}.java`));

export const hadoopVersion = process.env.HADOOP_VERSION || '3.4.2';
/** A release from before the REST resize. */
export const oldHadoopVersion = process.env.OLD_HADOOP_VERSION || '3.2.4';
/** The first release with a handler for cgroup v2. */
export const v2HadoopVersion = '3.5.0';

/** @param {string} version */
const jarsDir = (version) => join(cacheDir, `hadoop-${version}`, `jars-${digest(POM)}`);
/** @param {string} version */
const jobDir = (version) => join(cacheDir, `hadoop-${version}`, `job-${digest(...SOURCES)}`);

/** Returns the environment from which `installedHadoop` finds it again, under another user. */
export async function setUpHadoop(version = hadoopVersion) {
  const javaHome = await setUpJdk();
  const jars = { name: `Hadoop ${version}`, pom: POM, flags: [`-Dhadoop.version=${version}`] };
  await cached(jarsDir(version), (dir) => fetchJars(javaHome, jars, dir));
  await cached(jobDir(version), (dir) => compile(javaHome, SOURCES, jarsDir(version), dir));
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

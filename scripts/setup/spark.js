// Spark's jars and the rig's own Spark jobs, in the cache.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir, cached, digest } from './cache.js';
import { projectDir, run } from './command.js';
import { compile, fetchJars } from './java.js';
import { setUpJdk } from './jdk.js';

const RIG = join(projectDir, 'test/rigs/frameworks');
const POM = join(RIG, 'spark-pom.xml');
const SOURCES = ['SparkSums.java', 'SparkChurn.java', 'SparkSort.java', 'SparkBacklog.java', 'Gate.java'].map((name) =>
  join(RIG, name),
);
const jarsDir = join(cacheDir, 'spark', `jars-${digest(POM)}`);
const jobDir = join(cacheDir, 'spark', `job-${digest(POM, ...SOURCES)}`);

export async function setUpSpark() {
  const javaHome = await setUpJdk();
  await cached(jarsDir, (dir) => fetchJars(javaHome, { name: 'Spark', pom: POM }, dir));
  await cached(jobDir, async (dir) => {
    const classes = join(dir, 'classes');
    await compile(javaHome, SOURCES, jarsDir, classes);
    const status = await run([join(javaHome, 'bin/jar'), 'cf', join(dir, 'job.jar'), '-C', classes, '.']);
    if (status !== 0) throw new Error('the Spark job could not be packed');
  });
}

/** For the rig, which has no network and installs nothing. */
export function installedSpark() {
  if (!existsSync(jobDir)) throw new Error(`Spark is not set up in ${cacheDir}. Run: npm test -- spark`);
  return { jars: join(jarsDir, '*'), jobJar: join(jobDir, 'job.jar') };
}

// A JDK that runs Hadoop.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installOneOf } from './apt.js';
import { Unavailable } from './unavailable.js';

// Best first. Hadoop 3.5 needs 17, and 3.4.2 calls Subject.getSubject, which throws from 23 on.
const RELEASES = [17, 21];
const JVM_DIR = '/usr/lib/jvm';

/** @param {string} home */
function releaseOf(home) {
  if (!['bin/javac', 'release'].every((file) => existsSync(join(home, file)))) return undefined;
  return Number(/^JAVA_VERSION="(\d+)/m.exec(readFileSync(join(home, 'release'), 'utf8'))?.[1]);
}

/** JAVA_HOME if it will do, or else the best that is installed. */
export function findJdk() {
  const chosen = process.env.JAVA_HOME;
  if (chosen && RELEASES.includes(releaseOf(chosen) ?? 0)) return chosen;
  const homes = existsSync(JVM_DIR) ? readdirSync(JVM_DIR).map((name) => join(JVM_DIR, name)) : [];
  return RELEASES.flatMap((release) => homes.filter((home) => releaseOf(home) === release))[0];
}

/** Returns its home. */
export async function setUpJdk() {
  if (!findJdk()) await installOneOf(RELEASES.map((release) => `openjdk-${release}-jdk-headless`));
  const home = findJdk();
  if (!home) throw new Unavailable(`there is no JDK ${RELEASES.join(' or ')} in ${JVM_DIR}; set JAVA_HOME to one`);
  return home;
}

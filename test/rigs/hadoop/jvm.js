// One Hadoop JVM, with a folder and a log of its own.
import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installedHadoop } from '../../../scripts/setup/hadoop.js';
import { isEmulated } from '../emulation.js';
import { until } from '../wait.js';
import { killProcessesIn, processesIn } from './processes.js';

const START_TIMEOUT_MS = isEmulated ? 600_000 : 120_000;
const LOG_TAIL_LINES = 40;
// Quick to start and quiet at rest on two cores.
const FLAGS = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-XX:-UsePerfData',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
  '-Xms64m',
  '-Xmx256m',
  // The JDK fails on the host's cgroup mounts, which the sandbox covers but mountinfo still lists.
  '-XX:-UseContainerSupport',
  '-Djava.net.preferIPv4Stack=true',
  '--add-opens=java.base/java.lang=ALL-UNNAMED',
  // Older releases ask this class for the default realm.
  '--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED',
];

export const flagsFor = (confDir) => [
  ...FLAGS,
  `-Djdk.net.hosts.file=${join(confDir, 'hosts')}`,
  `-Djava.security.krb5.conf=${join(confDir, 'krb5.conf')}`,
];

export class Jvm {
  #dir;
  #log;
  #name;
  #ended;
  /** How it ended, once it has. */
  outcome;

  /** `prefix` is an argv that java is run through. With `piped`, stdin and stdout are the caller's to use. */
  constructor({ mainClass, dir, confDir, prefix = [], piped = false, flags = [], args = [], classpath }) {
    const { javaHome, classpath: hadoops } = installedHadoop();
    this.#dir = dir;
    this.#log = join(dir, 'jvm.log');
    this.#name = mainClass.split('.').at(-1);
    mkdirSync(dir, { recursive: true });
    const [command, ...argv] = [
      ...prefix,
      join(javaHome, 'bin/java'),
      ...flagsFor(confDir),
      `-Djava.io.tmpdir=${dir}`,
      ...flags,
      mainClass,
      ...args,
    ];
    const log = openSync(this.#log, 'a');
    this.child = spawn(command, argv, {
      cwd: dir,
      env: {
        ...process.env,
        JAVA_HOME: javaHome,
        HADOOP_CONF_DIR: confDir,
        CLASSPATH: [confDir, ...(classpath ?? hadoops)].join(delimiter),
      },
      stdio: piped ? ['pipe', 'pipe', log] : ['ignore', log, log],
    });
    closeSync(log);
    this.#ended = new Promise((resolve) => {
      this.child.on('error', (error) => resolve(error.message));
      this.child.on('exit', (code, signal) => resolve(signal ?? `exit status ${code}`));
    }).then((outcome) => {
      this.outcome = outcome;
    });
  }

  get running() {
    return this.outcome === undefined;
  }

  /** The JVM itself, which is not the child when the prefix forks. */
  findPid() {
    return processesIn(this.#dir).find(({ name, cwd }) => name === 'java' && cwd === this.#dir)?.pid;
  }

  log() {
    return readFileSync(this.#log, 'utf8');
  }

  /** Like `until`, but gives up as soon as the JVM ends, and shows its log. */
  async until(what, probe, timeoutMs = START_TIMEOUT_MS) {
    const settled = async () => (this.running ? await probe() : true);
    const result = await until(what, settled, timeoutMs).catch((error) => {
      throw this.#failure(error.message);
    });
    if (!this.running) throw this.#failure(`${this.#name} ended (${this.outcome}) while waiting for ${what}`);
    return result;
  }

  /** For a command, as opposed to a server. */
  async succeed() {
    await this.#ended;
    if (this.outcome !== 'exit status 0') throw this.#failure(`${this.#name} failed (${this.outcome})`);
  }

  /** Kills it, with everything that it started. */
  async kill() {
    await killProcessesIn(this.#dir);
    this.child.kill('SIGKILL');
    await this.#ended;
  }

  #failure(message) {
    // A deep stack trace would push its own message out.
    const log = this.log().replace(/((?:\tat .*\n){3})(?:\tat .*\n)+/g, '$1');
    const tail = log.trimEnd().split('\n').slice(-LOG_TAIL_LINES).join('\n');
    return new Error(`${message}\n--- the end of ${this.#name}'s log ---\n${tail}`);
  }
}

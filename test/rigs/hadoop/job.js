// The Node side of ShellJob.java.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { until } from '../wait.js';
import { Jvm } from './jvm.js';

export class Job {
  #dir;
  #jvm;
  #scripts = 0;
  #settle;
  /** The application's id. */
  id;
  /** `{id, atMs, nodeId}`, with the epoch time at which the NodeManager accepted it. Its process comes a little later. */
  started = [];
  /** `{id, exitStatus}` */
  finished = [];
  /** What YARN refused, each message once. A real master would die of these; this one carries on. */
  errors = [];
  /** `{id}` of each container that the ResourceManager warned it would take. */
  preemptionNotices = [];

  /** `settle(job)` is the cluster's part of a stop, and resolves when the containers have gone. */
  static async submit(options) {
    const job = new Job(options);
    await job.#jvm.until('the job to register', () => job.id);
    return job;
  }

  constructor({ dir, settle, ...launch }) {
    this.#dir = dir;
    this.#settle = settle;
    this.#jvm = new Jvm({ mainClass: 'ShellJob', dir, piped: true, ...launch });
    this.#jvm.child.stdin.on('error', (error) => this.errors.push(`the master is gone: ${error.message}`));
    createInterface({ input: this.#jvm.child.stdout }).on('line', (line) => {
      // The JVM prints its own warnings here too.
      if (line.startsWith('{')) this.#record(JSON.parse(line));
    });
  }

  /** Asks for containers that run `command` in bash, on `host` alone if it is given. */
  request({ command, count = 1, memoryMb = 512, vcores = 1, host }) {
    // In a file, because the NodeManager pastes a command between double quotes without escaping it.
    const script = join(this.#dir, `command-${++this.#scripts}.sh`);
    writeFileSync(script, `${command}\n`);
    for (let index = 0; index < count; index++) this.#order({ type: 'request', script, memoryMb, vcores, host });
  }

  /** Resolves when the ResourceManager agrees. The container lives, and stays booked, for a heartbeat or two more. */
  async release(id) {
    this.#order({ type: 'release', id });
    await this.#jvm.until(`${id} to be released`, () => this.finished.some((container) => container.id === id));
  }

  /** A master that is stopped launches nothing that it has been allocated. */
  signal(name) {
    process.kill(this.#jvm.findPid(), name);
  }

  /** Finishes the application, and waits for its containers to go. */
  async stop() {
    this.#jvm.child.stdin.end();
    // Without a ResourceManager it would retry for minutes.
    await until('the master to finish', () => !this.#jvm.running, 10_000).catch(() => this.#jvm.kill());
    await this.#settle(this);
  }

  #order(order) {
    this.#jvm.child.stdin.write(`${JSON.stringify(order)}\n`);
  }

  #record({ event, id, atMs, nodeId, exitStatus, message }) {
    if (event === 'registered') this.id = id;
    if (event === 'started') this.started.push({ id, atMs, nodeId });
    if (event === 'finished') this.finished.push({ id, exitStatus });
    if (event === 'preemptionNotice') this.preemptionNotices.push({ id });
    if (event === 'error' && !this.errors.includes(message)) this.errors.push(message);
  }
}

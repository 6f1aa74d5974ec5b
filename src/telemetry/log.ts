import pino from 'pino';
import type { Condition } from '../model/interfaces/view.js';
import type { Mode } from '../model/mode.js';
import { toPublic } from '../model/public-names.js';
import { MIB } from '../model/units.js';
import type { DaemonEvent } from './views.js';
import { describeEvent } from './views.js';

type Level = 'debug' | 'info' | 'warn' | 'error';

const EVENT_LEVELS: Partial<Record<DaemonEvent['type'], Level>> = {
  reacted: 'debug',
  write_failed: 'error',
  setting_overwritten: 'warn',
  nesting_flattened: 'warn',
  leftovers_ended: 'warn',
  container_evicted: 'warn',
  preempted_container_killed: 'warn',
  eviction_withheld: 'warn',
  starvation_started: 'warn',
  executor_decommissioned: 'warn',
  kill_failed: 'error',
  sample_failed: 'error',
};
const FLUSH_MS = 1000;

/** JSON lines on standard output. When nobody reads them, lines are dropped rather than waited for. */
export class Log {
  private readonly stream = pino.destination({ fd: 1, sync: false, maxLength: MIB });
  private readonly logger: pino.Logger;
  private readonly notices = new Map<string, string | null>();
  private lasting = new Set<string>();

  constructor(level: Level) {
    const formatters = { level: (label: string): object => ({ level: label }) };
    this.logger = pino({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, this.stream);
    // A full disk under the log is no reason to stop protecting pods.
    this.stream.on('error', () => {});
  }

  setLevel(level: Level): void {
    this.logger.level = level;
  }

  info(fields: object, message: string): void {
    this.logger.info(fields, message);
  }

  error(fields: object, message: string): void {
    this.logger.error(fields, message);
  }

  event(event: DaemonEvent, mode: Mode): void {
    const { type, ...fields } = event;
    const evidence: object = JSON.parse(JSON.stringify(fields, toPublic));
    this.logger[EVENT_LEVELS[type] ?? 'info']({ event: type, mode, ...evidence }, describeEvent(event));
  }

  /** Says it once, and again only when the message under its topic changes. Null clears the topic. */
  notify(topic: string, level: Level, message: string | null): void {
    if (message !== null && message !== this.notices.get(topic)) this.logger[level]({ topic }, message);
    this.notices.set(topic, message);
  }

  /** Logs those that were not in the last list. */
  conditions(all: readonly Condition[]): void {
    for (const { topic, level, message } of all) if (!this.lasting.has(message)) this.logger[level]({ topic }, message);
    this.lasting = new Set(all.map(({ message }) => message));
  }

  close(): Promise<void> {
    return new Promise((resolve) => {
      setTimeout(() => {
        // Or pino would retry for ever at exit, and the process would keep the node's lock.
        this.stream.flushSync = (): void => {};
        resolve();
      }, FLUSH_MS);
      this.stream.once('close', resolve).end();
    });
  }
}

import pino from 'pino';
import type { Event } from '../model/events.js';
import type { Mode } from '../model/plan.js';
import { MIB } from '../model/units.js';
import { describeEvent } from './describe-event.js';

type Level = 'debug' | 'info' | 'warn' | 'error';

const EVENT_LEVELS: Partial<Record<Event['type'], Level>> = {
  reacted: 'debug',
  write_failed: 'error',
  setting_overwritten: 'warn',
  nesting_flattened: 'warn',
  leftovers_ended: 'warn',
  container_evicted: 'warn',
  eviction_withheld: 'warn',
  kill_failed: 'error',
  sample_failed: 'error',
};
const FLUSH_MS = 1000;

/** JSON lines on standard output. When nobody reads them, lines are dropped rather than waited for. */
export class Log {
  private readonly stream = pino.destination({ fd: 1, sync: false, maxLength: MIB });
  private readonly logger: pino.Logger;
  private readonly notices = new Map<string, string | null>();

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

  event(event: Event, mode: Mode): void {
    const { type, ...evidence } = event;
    this.logger[EVENT_LEVELS[type] ?? 'info']({ event: type, mode, ...evidence }, describeEvent(event));
  }

  /** Says it once, and again only when the message under its topic changes. Null clears the topic. */
  notify(topic: string, level: Level, message: string | null): void {
    if (message !== null && message !== this.notices.get(topic)) this.logger[level]({ topic }, message);
    this.notices.set(topic, message);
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

import pino from 'pino';
import type { Condition } from '../model/interfaces/view.js';
import type { Mode } from '../model/mode.js';
import { toPublic } from '../model/public-names.js';
import { MIB, monotonicMs } from '../model/units.js';
import { describeSummary, RoutineEpisodes } from './routine-episodes.js';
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

interface EventLine {
  event: DaemonEvent;
  mode: Mode;
  time: Date;
}

const levelOf = ({ type }: DaemonEvent): Level => EVENT_LEVELS[type] ?? 'info';
const isTrouble = (level: Level): boolean => level === 'warn' || level === 'error';

/** JSON lines on standard output. When nobody reads them, lines are dropped rather than waited for. */
export class Log {
  private readonly stream = pino.destination({ fd: 1, sync: false, maxLength: MIB });
  private readonly logger: pino.Logger;
  private readonly notices = new Map<string, string | null>();
  private lasting = new Set<string>();
  private readonly routine = new RoutineEpisodes<EventLine>(
    (line) => this.writeEvent(line),
    (summary) => this.logger.info({ event: 'routine_summary', mode: this.mode, ...summary }, describeSummary(summary)),
  );
  /** That of the last event. */
  private mode: Mode | undefined;
  /** A line that was held back keeps the time of its event. */
  private timeOfLine: Date | undefined;

  constructor(level: Level) {
    const formatters = { level: (label: string): object => ({ level: label }) };
    const timestamp = (): string => `,"time":"${(this.timeOfLine ?? new Date()).toISOString()}"`;
    this.logger = pino({ level, formatters, timestamp }, this.stream);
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
    this.say('error', fields, message);
  }

  event(event: DaemonEvent, mode: Mode): void {
    const line = { event, mode, time: new Date() };
    this.mode = mode;
    if (isTrouble(levelOf(event)) || (event.type === 'memory_event' && event.kind.startsWith('oom')))
      this.routine.showAll();
    if (this.logger.level === 'info') this.routine.take(line, monotonicMs());
    else this.writeEvent(line);
  }

  /** Call every few seconds, for the lines that are due by time alone. */
  tick(): void {
    this.routine.tick(monotonicMs());
  }

  /** Logs all that is held back. Call it when the source of events has stopped. */
  flush(): void {
    this.routine.flush(monotonicMs());
  }

  /** Says it once, and again only when the message under its topic changes. Null clears the topic. */
  notify(topic: string, level: Level, message: string | null): void {
    if (message !== null && message !== this.notices.get(topic)) this.say(level, { topic }, message);
    this.notices.set(topic, message);
  }

  /** Logs those that were not in the last list. */
  conditions(all: readonly Condition[]): void {
    for (const { topic, level, message } of all) if (!this.lasting.has(message)) this.say(level, { topic }, message);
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

  private say(level: Level, fields: object, message: string): void {
    if (isTrouble(level)) this.routine.showAll();
    this.logger[level](fields, message);
  }

  private writeEvent({ event, mode, time }: EventLine): void {
    const level = levelOf(event);
    if (!this.logger.isLevelEnabled(level)) return;
    const { type, ...fields } = event;
    const evidence: object = JSON.parse(JSON.stringify(fields, toPublic));
    const message = describeEvent(event);
    this.timeOfLine = time;
    this.logger[level]({ event: type, mode, ...evidence }, message);
    this.timeOfLine = undefined;
  }
}

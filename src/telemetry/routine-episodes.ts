import { PLANNED_CEILINGS } from '../model/ceilings.js';
import { takeTurn } from '../model/timing/pacing.js';
import type { DaemonEvent } from './views.js';

// For each resource. The first five show an operator who has just started the daemon what it does.
const WHOLE_EPISODES = { burst: 5, periodMs: 600_000 };
// Ten times the episodes in the golden logs, which last about 3 s.
const SHORT_MS = 30_000;
// With eight pods, brief harms ran into one episode of minutes that changed the limit about once a second.
const MOST_CHANGES = 20;
// Twelve lines an hour for each resource.
const SUMMARY_MS = 300_000;
// As many as `pressure_started` names.
const MOST_PODS = 5;

const CHANGES = new Set<DaemonEvent['type']>([
  'limit_changed',
  'write_limit_changed',
  'cache_reclaimed',
  'offer_changed',
  'memory_offer_changed',
]);

/** What the log has left out for one resource. */
export interface Summary {
  resource: string;
  forMs: number;
  lines: number;
  /** Those that were left out whole. */
  episodes: number;
  durationMs: number;
  longestMs: number;
  /** Those that the most lines named. */
  pods: { pod: string; podName?: string | undefined }[];
}

export interface Line {
  event: DaemonEvent;
}

interface Episode<Held> {
  resource: string;
  startedAtMs: number;
  /** None of it has been logged. */
  isHidden: boolean;
  changesLeft: number;
  held: { line: Held; atMs: number }[];
}

interface Tally extends Pick<Summary, 'lines' | 'episodes' | 'durationMs' | 'longestMs'> {
  sinceMs: number;
  pods: Map<string, { podName: string | undefined; lines: number }>;
}

// Only the CPU's events lack the field.
const resourceOf = (event: DaemonEvent): string => ('resource' in event ? event.resource : 'cpu');
const keyOf = (event: DaemonEvent): string => `${resourceOf(event)} ${'device' in event ? event.device : ''}`;

const isUnrelieved = (event: DaemonEvent): boolean =>
  event.type === 'pod_excused' ||
  (event.type === 'pressure_ended' && 'reason' in event && ['no_help', 'unwatched'].includes(event.reason));

/** Holds an episode's lines back until it is known to be routine, and then only counts them. It reads no clock. */
export class RoutineEpisodes<Held extends Line> {
  private readonly open = new Map<string, Episode<Held>>();
  private readonly restedAtMs = new Map<string, number>();
  private readonly plannedCeilings = new Map<string, string>();
  private readonly tallies = new Map<string, Tally>();

  constructor(
    private readonly write: (line: Held) => void,
    private readonly summarize: (summary: Summary) => void,
  ) {}

  take(line: Held, atMs: number): void {
    const { event } = line;
    const key = keyOf(event);
    if (event.type === 'pressure_started') this.begin(key, event.resource, atMs);
    const episode = this.open.get(key);
    const isNews = this.notesNewCeiling(event);
    if (episode?.isHidden && (isNews || isUnrelieved(event) || atMs - episode.startedAtMs > SHORT_MS))
      this.show(episode);
    if (episode && !isNews && this.holdsBack(episode, event)) episode.held.push({ line, atMs });
    else {
      if (episode && !episode.isHidden && event.type === 'pressure_ended')
        this.dropHeld(episode, Number.POSITIVE_INFINITY);
      this.write(line);
    }
    if (episode && event.type === 'pressure_ended') this.end(key, episode, event.durationMs);
  }

  /** Something has gone wrong, so what led up to it and what follows are logged. */
  showAll(): void {
    for (const episode of this.open.values()) this.show(episode);
  }

  /** Call every few seconds. */
  tick(atMs: number): void {
    for (const episode of this.open.values()) {
      if (!episode.isHidden) this.dropHeld(episode, atMs - SHORT_MS);
      else if (atMs - episode.startedAtMs > SHORT_MS) this.show(episode);
    }
    for (const [resource, tally] of this.tallies)
      if (atMs - tally.sinceMs >= SUMMARY_MS) this.report(resource, tally, atMs);
  }

  /** For a stop or a reload, after which no open episode will be heard of again. */
  flush(atMs: number): void {
    this.showAll();
    this.open.clear();
    for (const [resource, tally] of this.tallies) this.report(resource, tally, atMs);
  }

  private begin(key: string, resource: string, atMs: number): void {
    const unended = this.open.get(key);
    if (unended) this.show(unended);
    const turn = takeTurn(this.restedAtMs.get(resource) ?? atMs, WHOLE_EPISODES, atMs);
    if (turn !== null) this.restedAtMs.set(resource, turn);
    this.open.set(key, { resource, startedAtMs: atMs, isHidden: turn === null, changesLeft: MOST_CHANGES, held: [] });
  }

  /** A share, a schedule or a hold that begins to bind is no part of an episode that happens to be open. */
  private notesNewCeiling(event: DaemonEvent): boolean {
    if (event.type !== 'limit_changed' || !('ceiling' in event)) return false;
    const name = PLANNED_CEILINGS.find((planned) => planned === event.ceiling?.name);
    if (!name && event.ceiling?.name !== 'pressure') this.plannedCeilings.delete(event.resource);
    if (!name || name === this.plannedCeilings.get(event.resource)) return false;
    this.plannedCeilings.set(event.resource, name);
    return true;
  }

  private holdsBack(episode: Episode<Held>, { type }: DaemonEvent): boolean {
    if (CHANGES.has(type)) return episode.isHidden || episode.changesLeft-- <= 0;
    return episode.isHidden && (type === 'pressure_started' || type === 'pressure_ended');
  }

  private show(episode: Episode<Held>): void {
    episode.isHidden = false;
    episode.changesLeft = MOST_CHANGES;
    for (const { line } of episode.held.splice(0)) this.write(line);
  }

  /** A limit that still stands is logged after all, or the log would show a wrong one. */
  private dropHeld(episode: Episode<Held>, beforeMs: number): void {
    const standing = episode.held.findLast(({ line }) => line.event.type === 'limit_changed');
    const old = episode.held.filter(({ atMs }) => atMs < beforeMs);
    episode.held.splice(0, old.length);
    if (standing && standing.atMs < beforeMs) this.write(standing.line);
    this.count(
      episode,
      old.filter((one) => one !== standing),
    );
  }

  private end(key: string, episode: Episode<Held>, durationMs: number): void {
    this.open.delete(key);
    const tally = this.count(episode, episode.held);
    if (!tally || !episode.isHidden) return;
    tally.episodes++;
    tally.durationMs += durationMs;
    tally.longestMs = Math.max(tally.longestMs, durationMs);
  }

  private count({ resource }: Episode<Held>, held: Episode<Held>['held']): Tally | undefined {
    const sinceMs = held[0]?.atMs;
    if (sinceMs === undefined) return undefined;
    const none = { sinceMs, lines: 0, episodes: 0, durationMs: 0, longestMs: 0 };
    const tally: Tally = this.tallies.get(resource) ?? { ...none, pods: new Map() };
    this.tallies.set(resource, tally);
    tally.lines += held.length;
    for (const { event } of held.map(({ line }) => line)) {
      for (const { pod, podName } of 'verdicts' in event ? event.verdicts : [])
        tally.pods.set(pod, { podName, lines: (tally.pods.get(pod)?.lines ?? 0) + 1 });
    }
    return tally;
  }

  private report(resource: string, { sinceMs, pods: named, ...counts }: Tally, atMs: number): void {
    this.tallies.delete(resource);
    const most = [...named].sort(([, a], [, b]) => b.lines - a.lines).slice(0, MOST_PODS);
    const pods = most.map(([pod, { podName }]) => ({ pod, podName }));
    this.summarize({ resource, forMs: Math.round(atMs - sinceMs), ...counts, pods });
  }
}

export function describeSummary({ resource, forMs, lines, episodes, longestMs }: Summary): string {
  const seconds = (ms: number): string => `${Number((ms / 1e3).toFixed(1))} s`;
  const whole = `, with ${episodes} short episode${episodes === 1 ? '' : 's'} of up to ${seconds(longestMs)}`;
  const what = `${lines} routine line${lines === 1 ? '' : 's'} on ${resource === 'cpu' ? 'CPU' : resource} pressure`;
  return `left out in the last ${seconds(forMs)}: ${what}${episodes > 0 ? whole : ''}; log.level debug shows all`;
}

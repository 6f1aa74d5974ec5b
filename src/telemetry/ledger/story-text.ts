import type { Loss } from '../../ledger/losses.js';
import { type Ending, LOSSES } from '../../ledger/model.js';
import type { Story } from '../../ledger/story.js';
import { wordsOfCeilings } from '../../model/ceilings.js';
import { describeOwnPart, type EvictionReason } from '../../model/eviction.js';
import type { Slowdown } from '../../model/metering.js';
import { formatCores, formatRate } from '../../model/units.js';
import { plain } from '../plain-text.js';
import { counted, formatSeconds, formatSpan, formatWork, listed, localTime, zoneAt } from './words.js';

const CPU_CAUSES: Record<string, string> = {
  pods: 'pods took the node’s CPUs',
  host: 'the host’s own services took the node’s CPUs',
  pressure: 'YARN was taking CPU time from pods',
  capacity: 'YARN had reached its own quota',
  ...wordsOfCeilings('toOperator'),
};

const REASONS: Record<EvictionReason, string> = {
  headroom: 'the node was short of memory',
  oom: 'the node was about to run out of memory',
  thrashing: 'a pod lacked memory for its cache',
  planned: 'YARN’s part of the node had been made smaller',
  starved: 'it was starved of CPU here',
  disk_space: 'a disk was running out of space',
  overcommit: 'the node was overcommitted, and the memory was needed again',
};

const ROUTES: Record<Ending['route'], string> = {
  rm: 'was preempted by the ResourceManager, which YARN counts as no failure',
  local: 'was killed on the node, which counts as a failure',
  decommission: 'was asked to finish its tasks and exit',
  withheld: 'would have been evicted, had that been allowed',
};

const forSakeOf = (pods: string[]): string => (pods.length > 0 ? ` That was for the sake of ${listed(pods)}.` : '');

/** `whom` is the application, or YARN as a whole. */
function describeSlowdown({ kind, cause, isPlanned, seconds, least }: Slowdown, whom: string): string {
  const was = isPlanned ? 'would have been' : 'was';
  const time = formatSeconds(seconds);
  if (kind === 'capped')
    return `${whom} ${was} capped on ${cause} for ${time}, with as little as ${formatRate(least ?? 0)} for all of YARN.`;
  if (kind === 'reclaimed')
    return `${whom} ${was} made to give memory back for ${time}, since ${REASONS[cause as EvictionReason] ?? cause}.`;
  const what = { starved: 'was starved of CPU', throttled: `${was} throttled`, contended: 'waited for CPUs' }[kind];
  const left = `with as little as ${formatCores(least ?? 0)} for all of YARN`;
  return `${whom} ${what} for ${time}, ${left}, since ${CPU_CAUSES[cause] ?? cause}.`;
}

const describeEnding = (ending: Ending): string =>
  `${ending.container} ${ROUTES[ending.route]}: ${REASONS[ending.reason]}${describeOwnPart(ending)}.`;

function describeLost(figures: Loss['figures']): string {
  const parts = Object.values(LOSSES).flatMap(({ figure, phrase }) => {
    const seconds = figures[figure];
    return seconds ? `${formatSeconds(seconds)} ${phrase}` : [];
  });
  return `It lost ${listed(parts) || 'no time'} to YARN.`;
}

function introduce({ subject, id, user, queue, name, figures, fromMs, toMs }: Story): string[] {
  const span = `${formatSpan(fromMs, toMs)} ${zoneAt(toMs)}`;
  if (subject === 'pod') return [`${id} met YARN on this node from ${span}.`, describeLost(figures)];
  const facts = [name && JSON.stringify(name), user && `user ${user}`, queue && `queue ${queue}`].filter(Boolean);
  const allocated = formatWork(figures.allocatedCoreSeconds, figures.allocatedGibSeconds);
  const lost = formatWork(figures.lostCoreSeconds, figures.lostGibSeconds);
  return [
    `${id}${facts.length > 0 ? ` (${facts.join(', ')})` : ''} ran on this node from ${span}.`,
    `It used ${formatWork(figures.usedCoreSeconds, figures.usedGibSeconds)}${figures.allocatedGibSeconds ? `, of ${allocated} allocated` : ''}.`,
    ...(figures.evictions
      ? [`It lost ${counted(figures.evictions, 'container')}, and with that at most ${lost}.`]
      : []),
  ];
}

export function storyText(story: Story): string {
  const isOfPod = story.subject === 'pod';
  const sake = (pods: string[]): string => (isOfPod ? '' : forSakeOf(pods));
  const whom = isOfPod ? 'For its sake, YARN' : 'It';
  const during = ({ fromMs, toMs }: Pick<Loss, 'fromMs' | 'toMs'>, text: string): [number, string] => [
    fromMs,
    `${formatSpan(fromMs, toMs)}: ${text}`,
  ];
  const busiest = (ids: string[]): string => (ids.length > 0 ? ` The most CPU went to ${listed(ids)}.` : '');
  const lines = [
    ...story.losses.map((one) => during(one, describeLost(one.figures) + busiest(one.applications))),
    ...story.slowdowns.map((one) => during(one, describeSlowdown(one, whom) + sake(one.pods))),
    ...story.endings.map((one): [number, string] => [
      one.atMs,
      `${localTime(one.atMs)}: ${isOfPod ? 'For its sake, ' : ''}${describeEnding(one)}${sake(one.pods)}`,
    ]),
  ];
  const told = lines.sort(([a], [b]) => a - b).map(([, text]) => text);
  const omitted = story.omitsLosses ? ['Smaller losses are only in the total.'] : [];
  return [...introduce(story), '', ...(told.length > 0 ? told : ['Nothing held it back here.']), ...omitted]
    .map(plain)
    .join('\n');
}

/** Such as `2 min 10 s`, to two units. */
export function formatSeconds(seconds: number): string {
  if (seconds < 9.95) return `${Number(seconds.toPrecision(2))} s`.replace(/^\d[\d.]*e-.*|^0\.00\d+ s/, '<0.01 s');
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [count, units] = whole < 3600 ? [whole, ['min', 's']] : [Math.round(whole / 60), ['h', 'min']];
  return `${Math.floor(count / 60)} ${units[0]}${count % 60 ? ` ${count % 60} ${units[1]}` : ''}`;
}

/** Three digits, or all that are before the point. */
export function formatHours(seconds: number): string {
  const hours = seconds / 3600;
  return hours >= 100 ? hours.toFixed(0) : String(Number(Number(hours.toPrecision(3)).toFixed(4)));
}

export const formatWork = (coreSeconds = 0, gibSeconds = 0): string =>
  `${formatHours(coreSeconds)} core-hours and ${formatHours(gibSeconds)} GiB-hours`;

export const counted = (count: number, thing: string): string => `${count} ${thing}${count === 1 ? '' : 's'}`;

export const listed = (items: readonly string[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('');

/** In this machine's zone, as `--since` reads it: `2027-01-31 14:00:05`. */
export const localTime = (atMs: number): string =>
  new Date(atMs - new Date(atMs).getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');

export const localMinute = (atMs: number): string => localTime(atMs).slice(0, -3);

export function zoneAt(atMs: number): string {
  const offset = /GMT([+-]\d\d)(\d\d)/.exec(new Date(atMs).toString())?.slice(1).join(':');
  return offset === '+00:00' ? 'UTC' : `${offset}`;
}

/** The second day is given only if it is another. */
export function formatSpan(fromMs: number, toMs: number): string {
  const [from, to] = [localMinute(fromMs), localMinute(toMs)];
  return `${from} to ${to.slice(0, 10) === from.slice(0, 10) ? to.slice(11) : to}`;
}

// Three seconds hide a trainer's bursts, and still let a lasting load lower the offer within five.
const WINDOW_MS = 3000;
const BUCKET_MS = 100;
const DEAD_BAND = 0.1;
const FALL_AFTER_MS = 2500;
// A container that is placed too soon is only throttled for want of CPU, but evicted for want of memory.
export const RISE_AFTER_MS = { cpu: 5000, memory: 10_000 };
const MOST_RISE = 0.5;

/** Fractions of YARN's full CPU capacity. */
export interface Room {
  target: number;
  podsLeave: number;
}

export interface Offer {
  share: number | null;
  /** Oldest first. Each bucket holds sums weighted by time. */
  history: (Room & { spanMs: number })[];
  mean: Room;
  shortSinceMs: number | null;
  spare: { sinceMs: number; least: number } | null;
}

export interface OfferTerms {
  floor?: number;
  forecast?: number;
  riseAfterMs: number;
}

export const NO_OFFER: Offer = {
  share: null,
  history: [],
  mean: { target: 1, podsLeave: 1 },
  shortSinceMs: null,
  spare: null,
};

function record(history: Offer['history'], room: Room, spanMs: number): Offer['history'] {
  const last = history.at(-1);
  const open = last && last.spanMs < BUCKET_MS ? last : undefined;
  const buckets = open ? history.slice(0, -1) : [...history];
  buckets.push({
    spanMs: (open?.spanMs ?? 0) + spanMs,
    target: (open?.target ?? 0) + room.target * spanMs,
    podsLeave: (open?.podsLeave ?? 0) + room.podsLeave * spanMs,
  });
  let totalMs = buckets.reduce((sum, bucket) => sum + bucket.spanMs, 0);
  while (totalMs - (buckets[0]?.spanMs ?? totalMs) >= WINDOW_MS) totalMs -= buckets.shift()?.spanMs ?? 0;
  return buckets;
}

/** Half of the dead band, or of the way to the whole. */
const nearTo = (share: number): number => Math.min(DEAD_BAND, 1 - share) / 2;

/** The share to tell the RM. It falls quickly, rises slowly, and ignores small changes: each costs the RM a lock. */
export function updateOffer(
  before: Offer,
  room: Room,
  atMs: number,
  spanMs: number,
  { floor = 0, forecast = 1, riseAfterMs }: OfferTerms,
): Offer {
  const history = record(before.history, room, spanMs);
  const total = (key: keyof Room | 'spanMs'): number => history.reduce((sum, bucket) => sum + bucket[key], 0);
  const totalMs = total('spanMs');
  if (totalMs < WINDOW_MS) return { ...before, history };
  const mean = { target: total('target') / totalMs, podsLeave: total('podsLeave') / totalMs };
  const left = Math.min(1, mean.target, mean.podsLeave, forecast);
  // The ends are reached even from within the dead band.
  const fair = left < floor + nearTo(floor) ? floor : left;
  const rounded = (share: number): number => (share > 1 - DEAD_BAND * 0.8 ? 1 : share);
  const steady: Offer = { share: before.share, history, mean, shortSinceMs: null, spare: null };

  if (before.share === null) return { ...steady, share: fair < 1 - DEAD_BAND ? fair : 1 };
  if (fair < before.share - DEAD_BAND || (fair === floor && before.share > floor && left < 1 - DEAD_BAND)) {
    const shortSinceMs = before.shortSinceMs ?? atMs;
    return atMs - shortSinceMs >= FALL_AFTER_MS ? { ...steady, share: fair } : { ...steady, shortSinceMs };
  }
  // Rounding alone is no reason to rise, or the least wobble around a tenth would go up and down for ever.
  const fellAt = Math.max(before.share, Math.min(1 - DEAD_BAND, floor + nearTo(floor)));
  const isWhole = rounded(fair) === 1 && fair > fellAt + nearTo(fellAt);
  if (fair > before.share + DEAD_BAND || isWhole) {
    const sinceMs = before.spare?.sinceMs ?? atMs;
    // The mean is still climbing for the length of its window, which says nothing about the room to come.
    const least = atMs - sinceMs < WINDOW_MS ? fair : Math.min(fair, before.spare?.least ?? fair);
    if (atMs - sinceMs < riseAfterMs) return { ...steady, spare: { sinceMs, least } };
    return { ...steady, share: rounded(Math.min(least, before.share + MOST_RISE)) };
  }
  return steady;
}

/** It is waiting neither to fall nor to rise. */
export const isSteady = ({ share, shortSinceMs, spare }: Offer): boolean =>
  share !== null && shortSinceMs === null && spare === null;

/** Forgets the past, if `room` is clearly more than it shows. The share never falls for that. */
export function restartOffer(before: Offer, room: Room, atMs: number, terms: OfferTerms): Offer {
  const fresh = updateOffer(NO_OFFER, room, atMs, WINDOW_MS, terms);
  const share = fresh.share ?? 0;
  const leastBefore = Math.min(before.share ?? 1, before.mean.target, before.mean.podsLeave);
  if (share <= leastBefore + DEAD_BAND) return before;
  return { ...fresh, share: share > (before.share ?? 1) + DEAD_BAND || share === 1 ? share : before.share };
}

import * as v from 'valibot';

export const StoredEgressOriginals = v.object({
  interface: v.string(),
  index: v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(2 ** 31 - 1)),
});

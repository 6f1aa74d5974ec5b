import * as v from 'valibot';

export const StoredEgressOriginals = v.object({ interface: v.string() });

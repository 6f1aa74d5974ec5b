import * as v from 'valibot';
import { describeRefusal, longDuration, shares, sharesOf } from '../../config/fields.js';
import { askDaemon } from '../../daemon/admin-socket.js';
import { type Hold, SHARED_RESOURCES } from '../../model/ceilings.js';
import { UsageError } from '../../model/errors.js';
import { formatPercent, parseDuration } from '../../model/units.js';
import { type Command, type Invocation, printJson } from '../command.js';

const Flags = v.object({ ...shares, for: v.optional(longDuration) });

/** Null releases the hold, and undefined only asks. */
function wantedBy(flags: Invocation['flags']): Hold | null | undefined {
  const parsed = v.safeParse(Flags, flags);
  if (!parsed.success) {
    const [issue] = parsed.issues;
    throw new UsageError(`--${v.getDotPath(issue)}: ${describeRefusal(issue)}`);
  }
  const { cpu, memory, for: length } = parsed.output;
  if (!(cpu || memory || length)) return flags.release ? null : undefined;
  if (flags.release) throw new UsageError('--release does not go with --cpu, --memory or --for');
  if (!(cpu || memory)) throw new UsageError('hold needs --cpu, --memory or both, as in "hold --cpu 20% --for 2h"');
  if (!length) throw new UsageError('hold needs --for, so that it cannot be forgotten, as in "--for 2h"');
  return { ...sharesOf(parsed.output), untilMs: Math.round(Date.now() + parseDuration(length)) };
}

export const command: Command = async ({ flags }) => {
  const wanted = wantedBy(flags);
  const { hold, mode } = await askDaemon(wanted === undefined ? undefined : { path: '/hold', body: wanted });
  if (flags.json) printJson({ hold });
  else if (!hold) console.log('there is no hold');
  else {
    const parts = SHARED_RESOURCES.flatMap((key) =>
      hold[key] === undefined ? [] : `${formatPercent(hold[key])} of ${key}`,
    );
    const caveat = mode === 'observe' ? ' (planned only: the mode is observe)' : '';
    console.log(`YARN is held at ${parts.join(' and ')} until ${hold.until}${caveat}`);
  }
  return 0;
};

import * as v from 'valibot';
import { describeRefusal, oneOf } from '../../config/fields.js';
import { askDaemon } from '../../daemon/admin-socket.js';
import { UsageError } from '../../model/errors.js';
import { MODES } from '../../model/mode.js';
import { type Command, printJson } from '../command.js';

export const command: Command = async ({ operands: [name], flags }) => {
  const parsed = v.safeParse(v.optional(oneOf(MODES)), name);
  if (!parsed.success) throw new UsageError(`mode: ${describeRefusal(parsed.issues[0])}`);
  const wanted = parsed.output;
  const { mode } = await askDaemon(wanted && { path: `/mode/${wanted}` });
  if (flags.json) printJson({ mode });
  else console.log(mode);
  return 0;
};

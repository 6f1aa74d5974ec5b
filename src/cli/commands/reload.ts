import { askToReload } from '../../daemon/admin-socket.js';
import { type Command, printJson } from '../command.js';

export const command: Command = async ({ flags }) => {
  const changed = await askToReload();
  if (flags.json) printJson({ changed });
  else console.log(changed ? 'the configuration is reloaded' : 'the configuration has not changed');
  return 0;
};

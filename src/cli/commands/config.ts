import { stringify } from 'yaml';
import { withRunningNodeManager } from '../../yarn/node-manager/search.js';
import { type Command, printJson } from '../command.js';

export const command: Command = async ({ flags, ...own }) => {
  const { config, sources, warnings } = await withRunningNodeManager(own);
  for (const warning of warnings) console.error(`cotenant: ${warning}`);
  if (flags.json) printJson({ ...config, sources });
  else process.stdout.write(stringify({ ...config, sources }));
  return 0;
};

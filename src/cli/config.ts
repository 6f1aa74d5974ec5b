import { stringify } from 'yaml';
import { type Command, printJson } from './command.js';

export const command: Command = async ({ config, sources, warnings, flags }) => {
  for (const warning of warnings) console.error(`cotenant: ${warning}`);
  if (flags.json) printJson({ ...config, sources });
  else process.stdout.write(stringify({ ...config, sources }));
  return 0;
};

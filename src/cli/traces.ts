import { statSync } from 'node:fs';
import { UsageError } from '../model/errors.js';
import { plain } from '../telemetry/plain-text.js';
import { chooseTrace, type Wanted } from '../trace/choose.js';
import { tracesIn } from '../trace/directory.js';
import { describeFailure, readTrace } from '../trace/read.js';
import { applicationIn } from './application-id.js';
import type { Invocation } from './command.js';
import { parseMoment } from './moment.js';

const say = (message: string): void => console.error(`cotenant: ${plain(message)}`);

function parseApplication(given: string): string {
  const application = applicationIn(given.trim());
  if (application) return application;
  throw new UsageError(
    `--application: expected the id of an application or a container, such as application_1700000000000_0042, got ${JSON.stringify(given.slice(0, 100))}`,
  );
}

function search(path: string, wanted: Wanted): string {
  let isDirectory: boolean;
  try {
    isDirectory = statSync(path).isDirectory();
  } catch (error) {
    throw new Error(describeFailure(path, error));
  }
  if (!isDirectory) throw new UsageError(`--application and --at search a directory, and ${path} is a file`);
  return chooseTrace(path, wanted, say);
}

/** The trace that was named or that the flags find, or else this node's newest. */
export function openTrace({ config, flags, operands }: Invocation): ReturnType<typeof readTrace> {
  const [path = tracesIn(config.stateDir)] = operands;
  const application = flags.application === undefined ? undefined : parseApplication(flags.application);
  const atMs = flags.at === undefined ? undefined : parseMoment(flags.at, Date.now());
  const trace = readTrace(application === undefined && atMs === undefined ? path : search(path, { application, atMs }));
  const { file, damaged } = trace;
  const more = damaged.length > 1 ? `, and neither can ${damaged.length - 1} more` : '';
  if (damaged.length > 0) say(`${file}:${damaged[0]}: this record cannot be read${more}`);
  return trace;
}

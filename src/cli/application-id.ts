import { applicationOf } from '../model/containers.js';

/** From any id that YARN or MapReduce shows, or from the address of the application's page. */
export function applicationIn(text: string): string | undefined {
  const [, started, number] =
    /(?:^|\/)(?:application|appattempt|job|task|attempt)_(\d+)_(\d+)(?:[_/]|$)/.exec(text) ?? [];
  return started ? `application_${started}_${number?.padStart(4, '0')}` : applicationOf(text);
}

import { setTimeout as sleep } from 'node:timers/promises';
import { askForApplications, askForStatus } from '../../daemon/admin-socket.js';
import type { Application } from '../../model/containers.js';
import { messageOf } from '../../model/errors.js';
import type { Condition } from '../../model/interfaces/view.js';
import { toPublic } from '../../model/public-names.js';
import { plain } from '../../telemetry/plain-text.js';
import { type Line, viewOf } from '../../telemetry/status-view.js';
import type { Status } from '../../telemetry/views.js';
import { conditionsOf } from '../../telemetry/views.js';
import { type Command, printJson } from '../command.js';
import { paint, redraw } from '../terminal.js';

const WATCH_MS = 1000;

async function look(): Promise<Status & { applications: Application[]; conditions: Condition[] }> {
  const applications = await askForApplications();
  const status = await askForStatus();
  return { ...status, applications, conditions: conditionsOf(status) };
}

async function lookAsLines(): Promise<(Line | null)[]> {
  const status = await look();
  return viewOf(status, status.applications);
}

async function watch(asJson: boolean | undefined): Promise<never> {
  for (let isFirst = true; ; isFirst = false) {
    const pause = sleep(WATCH_MS);
    const showFault = (error: unknown): Line[] => {
      // A person waits through a restart. A program is told.
      if (isFirst || !process.stdout.isTTY) throw error;
      return [{ label: 'Daemon', text: plain(messageOf(error)), tone: 'bad' }];
    };
    if (asJson) console.log(JSON.stringify(await look(), toPublic));
    else redraw(await lookAsLines().catch(showFault));
    await pause;
  }
}

export const command: Command = async ({ flags }) => {
  if (flags.watch) return watch(flags.json);
  if (flags.json) printJson(await look());
  else console.log(paint(await lookAsLines()));
  return 0;
};

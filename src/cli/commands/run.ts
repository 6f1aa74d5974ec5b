import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_FILE, type LoadedConfig } from '../../config/load.js';
import type { StopReason } from '../../daemon/daemon.js';
import { Service } from '../../daemon/service.js';
import { VERSION } from '../../host/version.js';
import { watchRollout } from '../../kube/rollout.js';
import { messageOf } from '../../model/errors.js';
import { Log } from '../../telemetry/log.js';
import { NodeManagerSearch } from '../../yarn/node-manager/search.js';
import { type Command, requireRoot } from '../command.js';

const LAST_RESORT_MS = 15_000;
// The stop has waited for its own writes already, so one that takes this much longer is on a disk that hangs.
const HUNG = { looks: 40, everyMs: 50 };

async function doesFileCallHang(): Promise<boolean> {
  for (let look = 0; look < HUNG.looks; look++) {
    if (!process.getActiveResourcesInfo().includes('FSReqPromise')) return false;
    await sleep(HUNG.everyMs);
  }
  return true;
}

export const command: Command = async ({ flags, load, ...loaded }) => {
  requireRoot('run');
  const { config } = loaded;
  const log = new Log(config.log.level);
  let end: (reason: StopReason) => void = () => {};
  const ended = new Promise<StopReason>((resolve) => {
    end = resolve;
  });
  const onCrash = (error: unknown): void => {
    log.error({ err: error }, `crashed: ${messageOf(error)}`);
    end('crashed');
    // The way out may wait for the very part that has failed.
    setTimeout(() => process.kill(process.pid, 'SIGKILL'), LAST_RESORT_MS);
  };
  const hadFile = existsSync(DEFAULT_FILE) && loaded.configFile === undefined;
  const loadAgain = (): LoadedConfig => {
    // Every key would return to its default.
    if (hadFile && !existsSync(DEFAULT_FILE)) throw new Error(`${DEFAULT_FILE} has gone`);
    return load({ isReload: true });
  };
  const search = new NodeManagerSearch();
  await search.look(loaded);
  const service = new Service(loaded, { isDryRun: flags['dry-run'] === true, log, search, load: loadAgain, onCrash });
  await service.listen();
  const isUpgrade = watchRollout(config);

  // Nothing has been changed so far. From here on, every way out goes through `stop`.
  for (const signal of ['SIGINT', 'SIGQUIT']) process.on(signal, () => end('asked'));
  process.on('SIGTERM', () => void isUpgrade().then((is) => end(is ? 'replaced' : 'asked')));
  process.on('SIGUSR2', () => end('replaced'));
  // A refusal is logged.
  process.on('SIGHUP', () => void service.reload().catch(() => {}));
  process.on('uncaughtException', onCrash);
  log.info({ version: VERSION, mode: config.mode, listen: config.listen }, `cotenant ${VERSION} is starting`);
  await service.start().catch(onCrash);

  const reason = await ended;
  const { restored, failed } = await service.stop(reason);
  for (const failure of failed) log.error({}, `could not restore ${failure}; run "cotenant restore" to try again`);
  log.info({ restored }, reason === 'replaced' ? 'stopped; all but the throttle stays for the next start' : 'stopped');
  const isHung = await doesFileCallHang();
  if (isHung) log.error({}, 'a disk does not answer, and an exit would wait for it, so the daemon kills itself');
  await log.close();
  if (isHung) {
    // A thread that cannot be interrupted outlives even that, and would keep a successor out.
    if (reason !== 'crashed') service.unlockNode();
    process.kill(process.pid, 'SIGKILL');
  }
  return reason !== 'crashed' && failed.length === 0 ? 0 : 1;
};

import { readHierarchies } from '../cgroup/mounts.js';
import { parseListen } from '../config/schema.js';
import { serveAdmin } from '../daemon/admin-socket.js';
import { Daemon } from '../daemon/daemon.js';
import { VERSION } from '../host/version.js';
import { messageOf, UsageError } from '../model/errors.js';
import { JournalFile } from '../state/journal-file.js';
import { lockNode } from '../state/node-lock.js';
import { serveEndpoint } from '../telemetry/endpoint.js';
import { Log } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import { type Command, requireRoot } from './command.js';

export const command: Command = async ({ config, sources, warnings, stated, flags }) => {
  requireRoot('run');
  const hierarchies = readHierarchies();
  lockNode();
  const journal = new JournalFile(config.stateDir);
  const log = new Log(config.log.level);
  const metrics = new Metrics();

  let end: (reason: 'asked' | 'crashed') => void = () => {};
  const ended = new Promise<'asked' | 'crashed'>((resolve) => {
    end = resolve;
  });
  const onCrash = (error: unknown): void => {
    log.error({ err: error }, `crashed: ${messageOf(error)}`);
    end('crashed');
  };
  const daemon = new Daemon({
    config,
    stated,
    isDryRun: flags['dry-run'] === true,
    hierarchies,
    journal,
    log,
    onCrash,
    onEvent: (one) => metrics.count(one),
  });
  const { refusal, yarnPath } = daemon.topology;
  if (refusal && config.cgroups.yarn) {
    throw new UsageError(
      `${sources['cgroups.yarn']}: cgroups.yarn: expected a cgroup for YARN alone, got ${yarnPath}: ${refusal}`,
    );
  }
  const address = parseListen(config.listen);
  const servers = [...(address ? [await serveEndpoint(address, daemon, metrics)] : []), await serveAdmin(daemon)];

  // Nothing has been changed so far. From here on, every way out goes through `stop`.
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGQUIT']) process.on(signal, () => end('asked'));
  process.on('SIGHUP', () => log.info({}, 'SIGHUP is ignored; restart the daemon to change its configuration'));
  process.on('uncaughtException', onCrash);
  log.info({ version: VERSION, mode: config.mode, listen: config.listen }, `cotenant ${VERSION} is starting`);
  for (const warning of warnings) log.notify(warning, 'warn', warning);
  await daemon.start().catch(onCrash);

  const reason = await ended;
  for (const server of servers) server.close();
  const { restored, failed } = await daemon.stop(reason);
  for (const failure of failed) log.error({}, `could not restore ${failure}; run "cotenant restore" to try again`);
  log.info({ restored }, 'stopped');
  await log.close();
  return reason === 'asked' && failed.length === 0 ? 0 : 1;
};

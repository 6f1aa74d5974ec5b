import { existsSync, readlinkSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { readHierarchies } from '../../cgroup/mounts.js';
import { isConfDir, type RunningNodeManager } from '../../config/hadoop/supply.js';
import type { LoadedConfig } from '../../config/load.js';
import { readStrings } from '../../kernel/process-memory.js';
import { isAlive, listPids, type ProcessStat, readProc, readStat } from '../../kernel/processes.js';
import { codeOf, isExhausted, isGone, messageOf } from '../../model/errors.js';
import { monotonicMs } from '../../model/units.js';
import { endpointOf, holdsPort, MAIN_CLASS } from './process.js';
import { accountOf, isOnHost, whyNotTaken, whyUntrusted } from './trust.js';

// A process costs one read, of about 20 µs, so a search takes a five-hundredth of a core.
const PERIOD_MS = { least: 2000, perProcess: 10, found: 5000 };
// A directory service may not have answered, or the operator may have mended the cause.
const EXAMINE_AGAIN_MS = 30_000;
const CLASS_PATH_FLAGS = ['-cp', '-classpath', '--class-path'];

type Found = RunningNodeManager & { process: ProcessStat };

/** A NodeManager, why it is passed over, or nothing for a process that is none, or has not started yet. */
type Finding = Found | { warning: string } | undefined;

/** Hadoop takes its files from the class path, whatever HADOOP_CONF_DIR says. Hadoop 2 passes it as an argument. */
function confDirOf(args: string[], env: Record<string, string>, workDir: string): string | undefined {
  const flags = args.slice(0, args.indexOf(MAIN_CLASS));
  const at = flags.findLastIndex((flag) => CLASS_PATH_FLAGS.includes(flag));
  const entries = (at >= 0 ? flags[at + 1] : env.CLASSPATH)?.split(':') ?? [];
  return entries.map((entry) => resolve(workDir, entry)).find((dir) => existsSync(join(dir, 'yarn-site.xml')));
}

function descendsFrom(process: ProcessStat, ancestor: ProcessStat): boolean {
  if (process.parent === ancestor.pid) return true;
  const parent = readStat(process.parent);
  return parent !== undefined && parent.startTime >= ancestor.startTime && descendsFrom(parent, ancestor);
}

async function examine(process: ProcessStat, args: string[], own: LoadedConfig): Promise<Finding> {
  const { pid } = process;
  const hierarchies = readHierarchies();
  if (!isOnHost(pid, hierarchies, own.config)) return undefined;
  const variables = await readStrings(pid, 'environ');
  const env = Object.fromEntries(variables?.map((variable) => variable.split(/=(.*)/s, 2)) ?? []);
  if (!variables || env.CONTAINER_ID) return undefined;
  const workDir = readlinkSync(`/proc/${pid}/cwd`);
  const named = confDirOf(args, env, workDir);
  if (!named) throw new Error('no directory on its class path has a yarn-site.xml that the daemon can see');
  const confDir = realpathSync(named);
  const account = accountOf(pid);
  const distrust = await whyUntrusted(pid, account, confDir, own.config);
  if (distrust) throw new Error(distrust);
  const found: Found = {
    process,
    confDir,
    workDir,
    env,
    whyNotTaken: (derived) => whyNotTaken(account, hierarchies, derived),
  };
  const url = own.withNodeManager?.(found).config.yarn.nodeManager;
  // A look-alike cannot hold the port beside the real one, and one that is starting does not hold it yet.
  return url && holdsPort(pid, endpointOf(url).port) ? found : undefined;
}

/** Finds the running NodeManager, for a configuration that names no directory of Hadoop's. */
export class NodeManagerSearch {
  /** It is kept while none runs, since the next will most likely have the same settings. */
  private found: Found | undefined;
  private warnings: string[] = [];
  /** By pid and start time. */
  private passedOver = new Map<string, string>();
  private examined: { own: LoadedConfig; atMs: number } | undefined;
  private criteria: unknown;
  /** Zero if the last look needed no search. */
  private processCount = 0;

  get periodMs(): number {
    if (this.processCount === 0) return PERIOD_MS.found;
    return Math.max(PERIOD_MS.least, PERIOD_MS.perProcess * this.processCount);
  }

  /** `own` is the configuration without a NodeManager's. Resolves to whether `complete` may now give something else. */
  async look(own: LoadedConfig): Promise<boolean> {
    const { found: before, warnings } = this;
    const criteria = [own.config.yarn.nodeManager, own.config.yarn.user, own.withNodeManager === undefined];
    if (!isDeepStrictEqual(criteria, this.criteria)) this.forget();
    this.criteria = criteria;
    this.processCount = 0;
    if (own.withNodeManager && !(this.found && isAlive(this.found.process))) await this.search(own);
    return this.found !== before || !isDeepStrictEqual(this.warnings, warnings);
  }

  /** Throws a UsageError if the NodeManager's files have been broken since it was found. */
  complete(own: LoadedConfig): LoadedConfig {
    const found = this.found && isConfDir(this.found.confDir) ? this.found : undefined;
    const loaded = (found && own.withNodeManager?.(found)) ?? own;
    return { ...loaded, warnings: [...loaded.warnings, ...this.warnings] };
  }

  private forget(): void {
    this.found = undefined;
    this.warnings = [];
  }

  private async search(own: LoadedConfig): Promise<void> {
    if (own !== this.examined?.own || monotonicMs() - this.examined.atMs >= EXAMINE_AGAIN_MS) {
      this.passedOver.clear();
      this.examined = { own, atMs: monotonicMs() };
    }
    const pids = listPids();
    const passedOver = new Map<string, string>();
    const all: Found[] = [];
    for (const pid of pids.filter((one) => readProc(one, 'comm') === 'java\n')) {
      const args = await readStrings(pid, 'cmdline');
      const process = args?.includes(MAIN_CLASS) ? readStat(pid) : undefined;
      if (!args || !process) continue;
      const key = `${pid} ${process.startTime}`;
      const earlier = this.passedOver.get(key);
      const finding = earlier
        ? { warning: earlier }
        : await examine(process, args, own).catch((error) => passOver(pid, error));
      if (finding && 'warning' in finding) passedOver.set(key, finding.warning);
      else if (finding) all.push(finding);
    }
    // A job's look-alike, or a child that is between fork and exec.
    const [first, second] = all.filter(({ process }) => !all.some((other) => descendsFrom(process, other.process)));
    if (first && !second) this.found = first;
    this.passedOver = passedOver;
    this.processCount = pids.length;
    if (second)
      this.warnings = ['several NodeManagers run here, so none is used; set yarn.nodeManager or yarn.confDir'];
    else this.warnings = first ? [] : [...passedOver.values()];
  }
}

function passOver(pid: number, error: unknown): Finding {
  // The process may have ended, and a shortage may pass.
  if (isGone(error) || isExhausted(error)) return undefined;
  const why = codeOf(error) === 'EACCES' ? 'only root can read them' : messageOf(error);
  return {
    warning: `the settings of the NodeManager with pid ${pid} are not used: ${why}; set yarn.confDir if they are right`,
  };
}

/** For a command that looks once. */
export async function withRunningNodeManager(own: LoadedConfig): Promise<LoadedConfig> {
  const search = new NodeManagerSearch();
  await search.look(own);
  return search.complete(own);
}

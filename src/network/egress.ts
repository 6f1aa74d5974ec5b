import { codeOf, messageOf } from '../model/errors.js';
import type { Journal } from '../model/journal.js';
import type { EgressOriginals, NetworkSettings, NetworkStatus } from '../model/network.js';
import type { Action } from '../model/plan.js';
import type { Hierarchies, Topology } from '../model/topology.js';
import { monotonicMs } from '../model/units.js';
import { installClasses, type Reading, readClasses, removeClasses } from './classes.js';
import { withClassifier } from './classifier.js';
import { findLink } from './link.js';
import { DROP_IN_FIX, Site, type Survey } from './site.js';

const ROUND_MS = 2000;
const OFF_MS = 60_000;
// Each change of an interface's root drops what is queued there.
const RETRY_MS = 30_000;

type Found = Pick<NetworkStatus, 'idleReason' | 'cgroups' | 'gaps' | 'sentBytes'>;

const idle = (idleReason: string, gaps: string[] = []): Found => ({ idleReason, cgroups: [], gaps, sentBytes: null });
const explain = (error: unknown): string => `${messageOf(error)}${codeOf(error) === 'EPERM' ? `; ${DROP_IN_FIX}` : ''}`;

/** Keeps the egress classes as the settings say, and the journal ahead of them. */
export class Egress {
  /** Null while it is off, and until the first round has ended. */
  status: NetworkStatus | null = null;
  private readonly site: Site | undefined;
  /** `inputs` stands for the cgroups and the MTU that they were made for. */
  private installed: { programId: number | undefined; inputs: string } | undefined;
  private failure: { index: number; untilMs: number; error: unknown } | undefined;
  private repairs = 0;

  constructor(
    settings: NetworkSettings | undefined,
    hierarchies: Hierarchies,
    private readonly journal: Journal,
  ) {
    this.site = settings && new Site(settings, hierarchies);
  }

  /** One round, which never rejects. `release` undoes what the journal lists. Returns the time until the next. */
  async reconcile(topology: Topology, action: Action): Promise<number> {
    const found = await this.round(topology, action).catch((error: unknown) => idle(explain(error)));
    const { settings } = this.site ?? {};
    // Classes that would not go are reported even when it is off.
    const name = settings?.interface ?? this.journal.contents.egress?.interface;
    const { bitsPerSecond = null, dscp = null } = settings ?? {};
    this.status = found && name ? { interface: name, bitsPerSecond, dscp, ...found, repairs: this.repairs } : null;
    return this.status ? ROUND_MS : OFF_MS;
  }

  private async round(topology: Topology, action: Action): Promise<Found | undefined> {
    const { site } = this;
    if (action !== 'keep') [this.installed, this.failure] = [undefined, undefined];
    const isUnwanted = action === 'release' || this.journal.contents.egress?.interface !== site?.settings.interface;
    if (action !== 'watch' && isUnwanted) await this.release();
    if (!site) return undefined;
    const link = await findLink(site.settings.interface);
    // The interface may have been made again, or live on under another name.
    if (action === 'keep' && link?.index !== this.journal.contents.egress?.index) await this.release();
    const survey = await site.survey(link, topology);
    if (action !== 'keep') {
      await site.hasRoot(survey.link);
      return idle('the mode is observe', survey.gaps);
    }
    const { sentBytes, foreignLeaves } = await this.keep(site, survey);
    const intruders = foreignLeaves.map(
      (handle) => `someone else’s qdisc ${handle} in the classes will bar their removal`,
    );
    const cgroups = survey.cgroups.map(({ path }) => path);
    return { idleReason: null, cgroups, gaps: [...survey.gaps, ...intruders], sentBytes };
  }

  private async keep(site: Site, survey: Survey): Promise<Reading> {
    const [{ settings }, { index }, { installed }] = [site, survey.link, this];
    const inputs = String([survey.link.mtu, ...survey.cgroups.map(({ inode }) => inode)]);
    const before = await readClasses(index, settings);
    const isIntact = before.isAsWanted && before.programId !== undefined && before.programId === installed?.programId;
    if (isIntact && inputs === installed?.inputs) return before;
    await this.install(settings, survey, await site.hasRoot(survey.link));
    if (installed && !isIntact) this.repairs++;
    const after = await readClasses(index, settings);
    this.installed = { programId: after.programId, inputs };
    return after;
  }

  private async install(settings: NetworkSettings, { link, cgroups, dscp }: Survey, hasRoot: boolean): Promise<void> {
    const { index } = link;
    if (this.failure?.index === index && monotonicMs() < this.failure.untilMs) throw this.failure.error;
    try {
      const folders = cgroups.map(({ folder }) => folder);
      await withClassifier(folders, dscp, async (programFd) => {
        await this.journal.update(() => ({ egress: { interface: settings.interface, index } }));
        await installClasses(link, settings, { hasRoot, programFd });
      });
    } catch (error) {
      this.failure = { index, untilMs: monotonicMs() + RETRY_MS, error };
      // Classes that tell nobody apart would only cap the link. If they will not go, the journal still has them.
      await this.release().catch(() => {});
      throw error;
    }
  }

  private async release(): Promise<void> {
    const { egress } = this.journal.contents;
    if (!egress) return;
    await restoreEgress(egress).catch((error: unknown) => {
      throw new Error(`the earlier classes on ${egress.interface} cannot be removed: ${explain(error)}`);
    });
    await this.journal.update(() => ({ egress: null }));
  }
}

/** Returns whether it removed anything. */
export function restoreEgress({ index }: EgressOriginals): Promise<boolean> {
  return removeClasses(index);
}

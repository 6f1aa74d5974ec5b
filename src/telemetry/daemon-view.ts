import type { HostLoad } from '../host/load.js';
import { chosen, type Gauges, one, problem, type View } from '../model/interfaces/view.js';
import { MODES, type Mode } from '../model/mode.js';

export interface DaemonStatus {
  version: string;
  pid: number;
  mode: Mode;
  ready: boolean;
  /** While the journal cannot be written, nothing new is changed. */
  journalError: string | null;
  /** Why the last reload was refused. */
  reloadError: string | null;
  host: HostLoad | null;
  /** The newest that this run has recorded. */
  trace: string | null;
}

function ownCpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

const GAUGES: Gauges<DaemonStatus> = [
  ['build_info', 'The running release.', ['version'], (s) => [[{ version: s.version }, 1]]],
  ['mode', '1 for the present mode.', ['mode'], (s) => chosen('mode', MODES, s.mode)],
  ['ready', '1 while the control loop runs.', [], (s) => one(s.ready)],
  ['config_reload_failing', '1 if the last reload was refused.', [], (s) => one(s.reloadError !== null)],
  ['journal_failing', '1 while the journal cannot be written.', [], (s) => one(s.journalError !== null)],
  // prom-client's own process metrics come with a monitor that wakes a hundred times a second.
  ['process_cpu_seconds_total', 'The daemon’s own CPU time.', [], () => one(ownCpuSeconds())],
  ['process_resident_memory_bytes', 'The daemon’s own memory.', [], () => one(process.memoryUsage.rss())],
  ['host_cpu_busy_ratio', 'How busy the whole machine’s CPUs are.', [], (s) => one(s.host?.cpuBusy)],
  ['host_memory_available_bytes', 'The machine’s available memory.', [], (s) => one(s.host?.memoryAvailableBytes)],
];

export const DAEMON_VIEW: View<DaemonStatus> = {
  part: 'daemon',
  gauges: GAUGES,
  conditions: ({ ready, journalError, reloadError }) => [
    ...problem('loop', !ready && 'the control loop has stalled'),
    ...problem('journal', journalError && `${journalError}; nothing new is changed until it can be`),
    ...problem('reload', reloadError && `the configuration was not reloaded: ${reloadError.split('\n')[0]}`),
  ],
  rows: ({ trace }) => (trace ? [['Trace', trace]] : []),
};

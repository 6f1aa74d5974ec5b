import { tuneEngine } from '../host/engine.js';
import type { Command } from './command.js';

export interface Entry {
  /** Each with what it does. */
  flags: Record<string, string>;
  operand?: { name: string; is: string; isOptional?: true };
  does: string;
  examples: string[];
  /** The others must work even while Hadoop's files are broken. */
  readsHadoop?: true;
  /** It uses no key, and is needed most while the default file is broken. */
  onlyAsks?: true;
  /** Each command loads only what it needs: `config` works without the addon. */
  load(): Promise<{ command: Command }>;
}

const JSON_FLAG = { json: 'Print JSON' };
const TRACE_FLAGS = {
  application: 'Take a trace in which this application or container ran',
  at: 'Take the trace of this time, such as "yesterday 14:00"',
};

export const COMMANDS = new Map<string, Entry>([
  [
    'run',
    {
      flags: { 'dry-run': 'Decide and report, but change nothing and write no state' },
      does: 'Run the daemon; a dry run changes nothing',
      examples: ['run --dry-run --set log.level=debug'],
      readsHadoop: true,
      load: () => {
        tuneEngine();
        return import('./commands/run.js');
      },
    },
  ],
  [
    'check',
    {
      flags: JSON_FLAG,
      does: 'Say what this host supports and lacks',
      examples: ['check --config new.yaml'],
      readsHadoop: true,
      load: () => import('./commands/check.js'),
    },
  ],
  [
    'config',
    {
      flags: JSON_FLAG,
      does: 'Print the effective configuration',
      examples: ['config --set cpu.floor=5%'],
      readsHadoop: true,
      load: () => import('./commands/config.js'),
    },
  ],
  [
    'status',
    {
      flags: { ...JSON_FLAG, watch: 'Show it again every second' },
      does: 'Show pressure, limit and offer',
      examples: ['status --watch'],
      onlyAsks: true,
      load: () => import('./commands/status.js'),
    },
  ],
  [
    'mode',
    {
      flags: JSON_FLAG,
      operand: { name: 'MODE', is: 'observe, throttle or enforce. Without it, the mode is shown', isOptional: true },
      does: 'Show the mode, or switch to observe, throttle or enforce',
      examples: ['mode observe'],
      onlyAsks: true,
      load: () => import('./commands/mode.js'),
    },
  ],
  [
    'hold',
    {
      flags: {
        cpu: 'The share of the node’s CPU that YARN may have',
        memory: 'The same for memory',
        for: 'How long the hold lasts, up to 31d',
        release: 'End the hold',
        ...JSON_FLAG,
      },
      does: 'Hold YARN to a share for a time, as in --cpu 20% --for 2h',
      examples: ['hold --cpu 20% --memory 50% --for 1h30m', 'hold --release'],
      onlyAsks: true,
      load: () => import('./commands/hold.js'),
    },
  ],
  [
    'reload',
    {
      flags: JSON_FLAG,
      does: 'Make the daemon read its configuration again',
      examples: ['reload'],
      onlyAsks: true,
      load: () => import('./commands/reload.js'),
    },
  ],
  [
    'restore',
    {
      flags: {
        ...JSON_FLAG,
        'throttle-only': 'Lift only the throttle, as after a crash',
        node: 'Restore this node from elsewhere, without its journal',
      },
      does: 'Restore what the journal lists, or a node that has lost it',
      examples: ['restore', 'restore --node worker-7'],
      load: () => import('./commands/restore.js'),
    },
  ],
  [
    'retire',
    {
      flags: {},
      operand: { name: 'NAMESPACE/NAME', is: 'The daemon’s DaemonSet' },
      does: 'Delete the DaemonSet, and wait until its nodes are restored',
      examples: ['retire cotenant/cotenant'],
      load: () => import('./commands/retire.js'),
    },
  ],
  [
    'escort',
    {
      flags: {},
      operand: { name: 'NAMESPACE/POD', is: 'The pod that this command runs in' },
      does: 'In a NodeManager’s pod: publish its id, and drain it at SIGTERM',
      examples: ['escort yarn/nm-x7k2p --set yarn.confDir=/etc/hadoop/conf'],
      readsHadoop: true,
      load: () => import('./commands/escort.js'),
    },
  ],
  [
    'tide',
    {
      flags: {
        'dry-run': 'Say what would be scaled, and scale nothing',
        restore: 'Give each workload the replicas that it had before',
      },
      operand: { name: 'FILE', is: 'The workloads, with their replicas for each schedule' },
      does: 'Scale the file’s workloads for the open schedules, or restore them',
      examples: ['tide workloads.yaml --dry-run'],
      load: () => import('./commands/tide.js'),
    },
  ],
  [
    'usage',
    {
      flags: {
        by: 'queue, user, application, namespace or pod. Without it, queue',
        since: 'The start, such as "yesterday 14:00" or 7d. Without it, a day before the end',
        until: 'The end. Without it, now',
        ...JSON_FLAG,
        csv: 'Print CSV',
      },
      does: 'Total what YARN used here and what it cost, by queue or by namespace',
      examples: [
        'usage --since 7d',
        'usage --by namespace',
        'usage --by application --since 14:00 --until 15:00 --csv',
      ],
      load: () => import('./commands/usage.js'),
    },
  ],
  [
    'explain',
    {
      flags: { since: 'Leave out what came before this time', until: 'Leave out what came after it', ...JSON_FLAG },
      operand: { name: 'WHO', is: 'An application, one of its containers, or a pod as NAMESPACE/NAME' },
      does: 'Tell what happened to an application or a pod on this node',
      examples: ['explain application_1700000000000_0042', 'explain shop/web-0 --since "yesterday 14:00"'],
      load: () => import('./commands/explain.js'),
    },
  ],
  [
    'replay',
    {
      flags: { ...TRACE_FLAGS, ...JSON_FLAG },
      operand: {
        name: 'TRACE',
        is: 'A trace’s file, or a directory to search. Without it, this node’s newest',
        isOptional: true,
      },
      does: 'Run a trace through the policy again, or through another configuration',
      examples: ['replay --set cpu.tolerance=10%'],
      load: () => import('./commands/replay.js'),
    },
  ],
  [
    'report',
    {
      flags: { ...TRACE_FLAGS, output: 'Where to write the page, or - for standard output' },
      operand: {
        name: 'TRACE',
        is: 'A trace’s file, or a directory to search. Without it, this node’s newest',
        isOptional: true,
      },
      does: 'Draw a trace as one HTML page',
      examples: ['report --output episode.html'],
      load: () => import('./commands/report.js'),
    },
  ],
]);

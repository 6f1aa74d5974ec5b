// Writes the rig's HADOOP_CONF_DIR.
import { mkdirSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';

export const PORTS = {
  resourceManagerWeb: 8088,
  resourceManagerTls: 8090,
  nodeManagerRpc: 8041,
  nodeManagerWeb: 8042,
  nodeManagerTls: 8044,
};

const LOG4J = `log4j.rootLogger=INFO,stderr
log4j.logger.http.requests=WARN
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{ABSOLUTE} %p %c{1}: %m%n
`;

/** A name is only a label for loopback. */
export const addressOf = (host) => (isIP(host) ? host : '127.0.0.1');

function defaults({ dir, vcores, memoryMb, nodeManagerHost, remoteLogDir }) {
  return {
    'fs.defaultFS': 'file:///',
    'hadoop.tmp.dir': join(dir, 'tmp'),
    // The default mapping forks a shell.
    'hadoop.security.group.mapping': 'org.apache.hadoop.security.NullGroupsMapping',
    'ipc.client.connect.max.retries': 0,

    // The default is under /tmp, and would be left behind.
    'yarn.node-attribute.fs-store.root-dir': `file://${join(dir, 'node-attributes')}`,
    'yarn.resourcemanager.hostname': '127.0.0.1',
    'yarn.resourcemanager.connect.retry-interval.ms': 250,
    'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': 200,
    'yarn.resourcemanager.client.thread-count': 2,
    'yarn.resourcemanager.scheduler.client.thread-count': 2,
    'yarn.resourcemanager.resource-tracker.client.thread-count': 2,
    'yarn.client.application-client-protocol.poll-interval-ms': 20,

    'yarn.scheduler.minimum-allocation-mb': 512,
    'yarn.scheduler.minimum-allocation-vcores': 1,
    'yarn.scheduler.maximum-allocation-mb': memoryMb,
    'yarn.scheduler.maximum-allocation-vcores': vcores,
    'yarn.scheduler.capacity.root.queues': 'default',
    'yarn.scheduler.capacity.root.default.capacity': 100,
    'yarn.scheduler.capacity.maximum-am-resource-percent': 1,
    // The default places one container per heartbeat.
    'yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments': 100,

    'yarn.nodemanager.hostname': nodeManagerHost,
    'yarn.nodemanager.bind-host': addressOf(nodeManagerHost),
    'yarn.nodemanager.address': `${nodeManagerHost}:${PORTS.nodeManagerRpc}`,
    'yarn.nodemanager.resource.memory-mb': memoryMb,
    'yarn.nodemanager.resource.cpu-vcores': vcores,
    'yarn.nodemanager.local-dirs': join(dir, 'nodemanager/local'),
    'yarn.nodemanager.log-dirs': join(dir, 'nodemanager/logs'),
    'yarn.nodemanager.container-manager.thread-count': 2,
    'yarn.nodemanager.disk-health-checker.enable': false,
    'yarn.nodemanager.vmem-check-enabled': false,
    'yarn.nodemanager.pmem-check-enabled': false,
    // It reads all of /proc every few seconds, which would show in benchmarks.
    'yarn.nodemanager.container-monitor.enabled': false,

    ...(remoteLogDir && { 'yarn.log-aggregation-enable': true, 'yarn.nodemanager.remote-app-log-dir': remoteLogDir }),
  };
}

/** Two ResourceManagers that an administrator switches between, which needs no ZooKeeper. */
export function haProperties(hosts) {
  const ids = hosts.map((_, index) => `rm${index + 1}`);
  return {
    'yarn.resourcemanager.ha.enabled': true,
    'yarn.resourcemanager.ha.automatic-failover.enabled': false,
    'yarn.resourcemanager.cluster-id': 'rig',
    'yarn.resourcemanager.ha.rm-ids': ids.join(','),
    ...Object.fromEntries(ids.map((id, index) => [`yarn.resourcemanager.hostname.${id}`, hosts[index]])),
    // Both addresses are local, so each JVM has to be told which one it is.
    // biome-ignore lint/suspicious/noTemplateCurlyInString: Hadoop expands it
    'yarn.resourcemanager.ha.id': '${rig.rm-id}',
    'yarn.client.failover-sleep-base-ms': 100,
    'yarn.client.failover-sleep-max-ms': 250,
  };
}

function fileFor(key) {
  if (key.startsWith('ssl.server.')) return 'ssl-server.xml';
  if (key.startsWith('security.')) return 'hadoop-policy.xml';
  if (key.startsWith('dfs.')) return 'hdfs-site.xml';
  if (key.startsWith('mapreduce.')) return 'mapred-site.xml';
  if (key.startsWith('yarn.scheduler.capacity.')) return 'capacity-scheduler.xml';
  return key.startsWith('yarn.') ? 'yarn-site.xml' : 'core-site.xml';
}

export function toXml(entries) {
  const text = (value) => String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  const lines = entries.map(
    ([key, value]) => `  <property><name>${key}</name><value>${text(value)}</value></property>`,
  );
  return ['<?xml version="1.0"?>', '<configuration>', ...lines, '</configuration>', ''].join('\n');
}

/** Returns the folder. */
export function writeConf(options) {
  const confDir = join(options.dir, 'conf');
  mkdirSync(confDir, { recursive: true });
  const entries = Object.entries({ ...defaults(options), ...options.properties });
  for (const file of new Set(entries.map(([key]) => fileFor(key)))) {
    writeFileSync(join(confDir, file), toXml(entries.filter(([key]) => fileFor(key) === file)));
  }
  writeFileSync(join(confDir, 'log4j.properties'), LOG4J);
  // /jmx is otherwise up to 10 s old.
  writeFileSync(join(confDir, 'hadoop-metrics2.properties'), '*.periodMillis=200\n');
  // The JVMs resolve names from this file alone, so the machine's own name need not resolve.
  // The first is the canonical one, which goes into the node's id.
  const names = [options.nodeManagerHost, 'localhost', hostname()].filter((name) => !isIP(name));
  writeFileSync(join(confDir, 'hosts'), options.hosts ?? names.map((name) => `127.0.0.1 ${name}\n`).join(''));
  return confDir;
}

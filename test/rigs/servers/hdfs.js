// A real NameNode and DataNode on the sandbox's loopback, with their files on a real disk.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { installedHadoop } from '../../../scripts/setup/hadoop.js';
import { writeConf } from '../hadoop/conf.js';
import { flagsFor, Jvm } from '../hadoop/jvm.js';

const URL = 'hdfs://127.0.0.1:8020';
const SERVERS = 'org.apache.hadoop.hdfs.server';
const FILE_MIB = 128;

/** `prefix` is an argv that the servers' java is run through. */
export async function startHdfs(folder, prefix = []) {
  const dir = mkdtempSync(join(tmpdir(), 'hdfs-'));
  const dataDir = join(folder, 'hdfs');
  mkdirSync(dataDir);
  const properties = {
    'fs.defaultFS': URL,
    'dfs.replication': 1,
    'dfs.namenode.name.dir': join(dir, 'name'),
    'dfs.namenode.http-address': '127.0.0.1:9870',
    'dfs.namenode.datanode.registration.ip-hostname-check': false,
    'dfs.datanode.data.dir': dataDir,
    'dfs.datanode.hostname': 'localhost',
  };
  const confDir = writeConf({ dir, vcores: 1, memoryMb: 1024, nodeManagerHost: 'localhost', properties });
  // The pages are not in the jars, and the servers refuse to start without their directories.
  for (const name of ['hdfs', 'datanode', 'static']) mkdirSync(join(confDir, 'webapps', name), { recursive: true });
  const launch = (name, more) =>
    new Jvm({ mainClass: `${SERVERS}.${name}`, dir: join(dir, name), confDir, prefix, ...more });
  await launch('namenode.NameNode', { args: ['-format', '-nonInteractive'] }).succeed();
  const [nameNode, dataNode] = [launch('namenode.NameNode'), launch('datanode.DataNode')];
  await dataNode.until('the DataNode to register', () => dataNode.log().includes('Successfully sent block report'));
  let loads = 0;

  /** A client's argv. It ends well after `finish`, unless a read or a pipeline has failed. */
  const load = (mode, files) => {
    const countFile = join(dir, `count-${++loads}`);
    writeFileSync(countFile, Buffer.alloc(8));
    const { javaHome, classpath } = installedHadoop();
    const java = [join(javaHome, 'bin/java'), ...flagsFor(confDir), '-cp', [confDir, ...classpath].join(delimiter)];
    return {
      argv: [...java, 'HdfsLoad', URL, mode, countFile, files, FILE_MIB].map(String),
      mebibytes: () => Number(readFileSync(countFile).readBigUInt64LE()),
      finish: () => writeFileSync(`${countFile}.stop`, ''),
    };
  };
  // Without Hadoop's native library, the DataNode cannot drop what it has read.
  const uncache = `find '${dataDir}' -name 'blk_*' ! -name '*.meta' -size +1M -exec dd if={} iflag=nocache count=0 status=none ';'`;
  return {
    dataNode,
    load,
    /** Writes the files that a reader reads. */
    fill(files) {
      const { argv, finish } = load('write', files);
      finish();
      execFileSync(argv[0], argv.slice(1), { stdio: 'ignore' });
      execFileSync('sync', ['-f', dataDir]);
    },
    /** An argv that keeps the blocks out of the page cache, as data that is larger than memory would be. */
    uncacher: ['sh', '-c', `while :; do ${uncache} 2>/dev/null; sleep 0.5; done`],
    /** The longest time between two of the DataNode's heartbeats shows here, if it is asked often. */
    async secondsSinceHeartbeat() {
      const reply = await fetch('http://127.0.0.1:9870/jmx?qry=Hadoop:service=NameNode,name=NameNodeInfo');
      return Object.values(JSON.parse((await reply.json()).beans[0].LiveNodes))[0].lastContact;
    },
    stop: () => Promise.all([nameNode.kill(), dataNode.kill()]),
  };
}

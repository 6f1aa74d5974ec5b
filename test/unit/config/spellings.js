// Values as an operator types them after a key in YAML.

const RMS = ['http://rm-a:8088', 'http://rm-b:8088'];

/** By key: the plain form, and then what means the same. */
export const SPELLINGS = [
  ['mode', 'observe', 'Observe', 'OBSERVE', '" observe "'],
  ['log.level', 'warn', 'WARN', 'Warning'],
  ['cpu.sensor', 'auto', 'eBPF'],
  ['cpu.prevent', false, 'no', 'Off', 'FALSE', '"false"', 'n', '0'],
  ['cpuset.numa', true, 'Yes', 'on', '"True"', '1'],
  ['cpu.floor', '2.5%', '2.5 %', '2.50%'],
  ['yarn.nodes', 200, '"200"'],
  ['yarn.capacity.memory', '96Gi', '96GiB', '96 gib', '96gi', '96g', '96 GB', '96gb', '103079215104', '"103079215104"'],
  ['yarn.capacity.memory', '96G', '96 G'],
  ['yarn.capacity.memory', '1.5Ti', '1.5t', '1.5TB'],
  ['yarn.minimumOffer.memory', '2048Mi', '2048m', '2048 MB', '2048MiB'],
  ['yarn.minimumOffer.memory', '200000001', '200000001B'],
  ['traces.maxSize', '2048Ki', '2048K', '2048kb'],
  ['traces.maxSize', '2048k', '2048 k'],
  ['memory.headroom', '0.5Gi', '.5Gi'],
  ['memory.headroom', 'auto', 'Auto'],
  ['memory.kubeletThreshold', '0', '0', '0Mi'],
  ['memory.kubeletThreshold', '10%', '10 %'],
  ['disk.floor', '8Mi', '8Mi/s', '8 MB/s', '8MiB/sec', '8MBps'],
  ['eviction.grace', '150s', '2m30s', '2m 30s', '150 seconds', '150S', '2.5 min'],
  ['eviction.grace', '120s', '120s'],
  ['eviction.grace', '1d', '23h60m', '1 day'],
  ['eviction.patience', '0s', '0', '"0"', '0h0m'],
  ['eviction.patience', '1.5ms', '1500us', '1ms500µs', '1500000ns'],
  ['network.bandwidth', '25Gbit', '25Gbps', '25 Gb/s', '25gbit', '25Gbit/s', '25G', '25000000000', '2.5e+10'],
  ['network.dscp', 8, 'CS1', '"8"'],
  ['network.dscp', 38, 'af43'],
  ['network.dscp', 46, 'EF'],
  ['network.cgroups', ['/a', '/b'], '/a,/b', '/sys/fs/cgroup/unified/a, /sys/fs/cgroup/cpu,cpuacct/b'],
  ['cgroups.yarn', '/yarn', '/sys/fs/cgroup/yarn/', '/sys/fs/cgroup/cpu,cpuacct/yarn', '/sys/fs/cgroup//memory/yarn'],
  ['cgroups.yarn', '/cpu-jobs', '/sys/fs/cgroup/cpu-jobs'],
  ['cgroups.yarn', '/cpu/yarn', '/cpu/yarn'],
  ['listen', '127.0.0.1:9000', 'http://127.0.0.1:9000/metrics'],
  ['listen', ':9000', '"*:9000"'],
  ['yarn.nodeManager', 'http://nm:8042', 'nm:8042', 'HTTP://nm:8042/', 'nm:8042/node/allContainers'],
  ['yarn.nodeManager', 'https://[::1]:8044', '"[::1]:8044"'],
  [
    'yarn.resourceManagers',
    RMS,
    'rm-a:8088,rm-b:8088',
    'rm-a:8088 rm-b:8088',
    '["http://rm-a:8088/, http://rm-b:8088/"]',
  ],
  [
    'yarn.resourceManagers',
    [RMS[0]],
    ...['cluster/', 'cluster/apps/RUNNING?a=b', 'ui2/#/cluster-overview', 'ws/v1/cluster/info'].map(
      (page) => `${RMS[0]}/${page}`,
    ),
  ],
  ['yarn.resourceManagers', ['https://proxy/gateway/cluster'], 'https://proxy/gateway/cluster/ws/v1/cluster'],
  ['yarn.resourceManagers', ['http://proxy/cluster/east'], 'http://proxy/cluster/east/'],
  ['yarn.adminAddresses', ['a:8033', 'b:8033'], 'a:8033, b:8033'],
  ['disk.ioCost', ['sda', 'sdb'], '/dev/sda,sdb'],
  ['classes.online.priorityClasses', ['high', 'top'], 'high, top'],
  ['classes.online.selectors', ['a=b,c in (d,e)'], 'a=b,c in (d,e)'],
];

/** By key: the value, how its refusal ends, and whether the JSON Schema can tell too. */
export const REFUSALS = [
  ['yarn.capacity.memory', '2097152', 'got 2097152; a bare number is bytes, so write 2Ti', true],
  ['yarn.capacity.memory', '"2097152"', 'so write 2Ti'],
  ['yarn.capacity.memory', '256', 'so write 256Mi or 256Gi', true],
  ['yarn.capacity.memory', '1,5Gi', 'got "1,5Gi"', true],
  ['yarn.capacity.memory', '8Gbit', 'got "8Gbit"', true],
  ['yarn.capacity.memory', '.inf', 'got Infinity'],
  ['yarn.minimumOffer.memory', '4096', 'so write 4Gi', true],
  ['memory.kubeletThreshold', '750', 'so write 750Mi', true],
  ['memory.kubeletThreshold', '0.1', 'or 10% or 0.1%', true],
  ['memory.kubeletThreshold', '750k', 'got "750k"'],
  ['memory.headroom', '4', 'so write 4Gi or 4%', true],
  ['memory.headroom', '51%', 'got "51%"'],
  ['disk.floor', '40Mbps', 'that may be bits, so write 40Mi if it is bytes'],
  ['eviction.grace', '180', 'it needs a unit, so write 180s or 180m', true],
  ['eviction.grace', '3M', 'M may be months, so write 3m for minutes'],
  ['eviction.grace', '1m30', 'got "1m30"', true],
  ['eviction.grace', '-3m', 'got "-3m"', true],
  ['eviction.grace', '1d1s', 'got "1d1s"'],
  ['cpu.floor', '0.05', 'write 5%', true],
  ['cpu.floor', '1', 'write 100% or 1%', true],
  ['cpu.prevent', '2', 'got 2', true],
  ['cpu.prevent', '""', 'got ""', true],
  ['mode', 'enforced', 'write enforce', true],
  ['mode', 'off', 'got "off"', true],
  ['network.bandwidth', '25000', 'it needs a unit, so write 25Gbit or 25Mbit', true],
  ['network.bandwidth', '1GB/s', 'write 1Gbit for bits, or 8Gbit for bytes'],
  ['network.bandwidth', '100mbps', 'write 100Mbit for bits, or 800Mbit for bytes'],
  ['listen', '9000', 'write 127.0.0.1:9000 for this machine alone, or :9000 for every interface', true],
  ['cgroups.yarn', 'yarn', 'write /yarn', true],
  ['network.cgroups', 'hdfs.service', 'write /system.slice/hdfs.service', true],
  ['network.cgroups', '/sys/fs/cgroup/', 'got "/sys/fs/cgroup/"'],
  ['yarn.resourceManagers', 'rm-a', 'write http://rm-a:8088', true],
  ['yarn.resourceManagers', 'rm-a:8032', '8032 is a port for RPC, so write http://rm-a:8088'],
  ['yarn.resourceManagers', '""', 'got ""', true],
  ['yarn.resourceManagers', 'http://rm-a:8088?user.name=me', 'got "http://rm-a:8088?user.name=me"'],
  ['yarn.resourceManagers', 'me:se,cr,et@rm-a:8088', 'got "…@rm-a:8088"'],
  ['yarn.nodeManager', 'http://a:8042/,http://b:8042/', 'got "http://a:8042/,http://b:8042/"'],
  ['yarn.adminAddresses', 'http://rm-a:8088', 'write rm-a:8033'],
  ['yarn.user', '007', 'put it in quotes', true],
];

/** A file with that one value, and what else its section needs. */
export function fileWith(key, written) {
  const needed = key.startsWith('network.') ? ['interface: eth0', 'bandwidth: 1Gbit'] : [];
  const names = key.split('.');
  const lines = names.map((name, depth) => `${'  '.repeat(depth)}${name}:`).join('\n');
  return [`${lines} ${written}`, ...needed.filter((line) => !line.startsWith(names[1]))].join('\n  ');
}

// Has rpmbuild pack the portable build.
import { join } from 'node:path';
import { filled, output, VERSION, withTemporaryDir, write } from './files.js';
import { LICENSES } from './notices.js';
import { LIB, TARGETS } from './targets.js';
import { layOutTree, ownedPaths } from './tree.js';

/** @type {(parts: import('./notices.js').Part[]) => string} */
function licenseOf(parts) {
  const terms = parts.map(({ license }) => (/^[^(].* OR /.test(license) ? `(${license})` : license));
  return [...new Set(['Apache-2.0', ...terms.sort()])].join(' AND ');
}

/** @type {(outDir: string, options?: import('./tree.js').PackOptions & { isCompressed?: boolean }) => string} */
export const packRpm = (outDir, { target = TARGETS.x64, version = VERSION, isCompressed = true } = {}) =>
  withTemporaryDir((work) => {
    const root = join(work, 'root');
    const parts = layOutTree(root, target);
    // Unlike Debian, RPM's distributions keep libraries executable.
    output(
      root,
      'find',
      LIB,
      '-type',
      'f',
      '-regex',
      '.*\\.\\(so[.0-9]*\\|node\\)',
      '-exec',
      'chmod',
      '755',
      '{}',
      '+',
    );
    const [weekday, day, month, year] = new Date().toUTCString().split(/,? /);
    // A hyphen would start the release, and a tilde sorts as a pre-release does.
    const rpmVersion = version.replaceAll('-', '~');
    const spec = filled('deploy/rpm/cotenant.spec', {
      VERSION: rpmVersion,
      GLIBC: target.glibc,
      LICENSE: licenseOf(parts),
      DATE: [weekday, month, day, year].join(' '),
      PATHS: ownedPaths(root).join('\n').replace(`/${LICENSES}`, '%license $&'),
    });
    write(work, { 'cotenant.spec': spec });
    const name = `cotenant-${rpmVersion}-1.${target.machine}.rpm`;
    const macros = {
      _topdir: work,
      _dbpath: join(work, 'database'),
      _rpmdir: outDir,
      _rpmfilename: name,
      _buildhost: 'packages.invalid',
      // The rpm of RHEL 7 cannot read zstd.
      _binary_payload: isCompressed ? 'w6.xzdio' : 'w0.gzdio',
    };
    const defines = Object.entries(macros).flatMap((macro) => ['--define', macro.join(' ')]);
    output(
      work,
      'rpmbuild',
      '-bb',
      '--target',
      `${target.machine}-linux`,
      '--buildroot',
      root,
      ...defines,
      'cotenant.spec',
    );
    return join(outDir, name);
  });

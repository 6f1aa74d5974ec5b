import { HOUR_MS } from '../../ledger/model.js';
import { LedgerReader } from '../../ledger/store/reader.js';
import { GROUPINGS, usageOf } from '../../ledger/usage.js';
import { UsageError } from '../../model/errors.js';
import { usageCsv, usageJson } from '../../telemetry/ledger/usage-export.js';
import { usageTable } from '../../telemetry/ledger/usage-text.js';
import type { Command } from '../command.js';
import { spanOf } from '../span.js';

export const command: Command = async ({ config, flags }) => {
  const given = (flags.by ?? 'queue').trim().toLowerCase().replace(/s$/, '');
  const by = GROUPINGS.find((one) => one === given || (given === 'app' && one === 'application'));
  if (!by) throw new UsageError(`--by: expected one of ${GROUPINGS.join(', ')}, got ${JSON.stringify(flags.by)}`);
  if (flags.json && flags.csv) throw new UsageError('--json does not go with --csv');
  const span = spanOf(flags, 24 * HOUR_MS);
  const reader = new LedgerReader(config.stateDir);
  const usage = usageOf(reader.totalsIn(span), by);
  for (const warning of reader.warnings) console.error(`cotenant: ${warning}`);
  const shown = { ...span, fromMs: reader.sinceMs < span.toMs ? Math.max(span.fromMs, reader.sinceMs) : span.fromMs };
  const pieces = flags.csv ? usageCsv(usage) : flags.json ? usageJson(usage, shown) : [`${usageTable(usage, shown)}\n`];
  for (const piece of pieces) await new Promise((resolve) => process.stdout.write(piece, resolve));
  return 0;
};

import { problem, type View } from '../model/interfaces/view.js';

export const LEDGER_VIEW: View<{ ledgerError: string | null }> = {
  part: 'ledger',
  gauges: [],
  conditions: ({ ledgerError }) =>
    problem('ledger', ledgerError && `the ledger cannot be written: ${ledgerError}`, 'warn'),
  rows: () => [],
};

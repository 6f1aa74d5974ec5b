import type { Forecasts, Shares } from '../model/ceilings.js';
import { type Gauges, one, type View } from '../model/interfaces/view.js';
import { formatCores } from '../model/units.js';

export interface CeilingsStatus {
  hold: (Shares & { until: string }) | null;
  forecast: Forecasts;
}

const GAUGES: Gauges<CeilingsStatus> = [
  ['hold_until_seconds', 'When the operator’s hold ends.', [], (s) => one(s.hold && Date.parse(s.hold.until) / 1e3)],
  ['forecast_pods_cores', 'What the pods are expected to use.', [], (s) => one(s.forecast.podsCores?.value)],
  [
    'forecast_error_cores',
    'Mean error over about the last ten minutes.',
    ['method'],
    ({ forecast: { podsCores } }) => [
      [{ method: 'chosen' }, podsCores?.error],
      [{ method: 'same_as_now' }, podsCores?.sameAsNowError],
    ],
  ],
];

export const CEILINGS_VIEW: View<CeilingsStatus> = {
  part: 'ceilings',
  gauges: GAUGES,
  conditions: () => [],
  rows: ({ forecast: { podsCores } }) =>
    podsCores ? [['Forecast', `pods will use ${formatCores(podsCores.value)}: ${podsCores.method}`]] : [],
};

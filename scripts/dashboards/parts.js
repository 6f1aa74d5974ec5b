// What the dashboards are made of.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as tables from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

/**
 * `queries` are PromQL by legend.
 * @typedef {{ title: string, about: string, unit: string, queries: Record<string, string> }} Panel
 */

// biome-ignore lint/suspicious/noTemplateCurlyInString: Grafana fills it in
const DATASOURCE = { type: 'prometheus', uid: '${datasource}' };

/** @type {(name: string, labels?: string) => string} */
export const metric = (name, labels) =>
  `cotenant_${name}{job=~"$job",instance=~"$instance"${labels ? `,${labels}` : ''}}`;
/** @type {typeof metric} */
export const rate = (name, labels) => `rate(${metric(name, labels)}[$__rate_interval])`;
/** @type {typeof metric} */
export const total = (name, labels) => `sum(increase(${metric(name, labels)}[$__range]))`;

/** @type {(index: number) => string} */
const letterAt = (index) => String.fromCharCode(65 + index);

/** @type {(queries: Panel['queries']) => prometheus.DataqueryBuilder[]} */
const targetsOf = (queries) =>
  Object.entries(queries).map(([legend, expr], index) =>
    new prometheus.DataqueryBuilder().datasource(DATASOURCE).expr(expr).legendFormat(legend).refId(letterAt(index)),
  );

/** @type {(panel: Panel) => timeseries.PanelBuilder} */
export const graph = ({ title, about, unit, queries }) =>
  new timeseries.PanelBuilder()
    .title(title)
    .description(about)
    .unit(unit)
    .datasource(DATASOURCE)
    .targets(targetsOf(queries).map((target) => target.range()))
    .min(0)
    .fillOpacity(10)
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .span(8)
    .height(8);

/** @type {(panel: Panel) => stat.PanelBuilder} */
export const figure = ({ title, about, unit, queries }) =>
  new stat.PanelBuilder()
    .title(title)
    .description(about)
    .unit(unit)
    .datasource(DATASOURCE)
    .targets(targetsOf(queries).map((target) => target.instant()))
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .colorMode(common.BigValueColorMode.None)
    .graphMode(common.BigValueGraphMode.None)
    .span(6)
    .height(4);

/**
 * One row for each value of `label`, sorted by the first of `columns`. Those are a unit and PromQL by heading.
 * @type {(panel: { title: string, about: string, label: string, heading: string,
 *   columns: Record<string, [unit: string, query: string]> }) => tables.PanelBuilder}
 */
export function table({ title, about, label, heading, columns }) {
  const entries = Object.entries(columns);
  const targets = targetsOf(Object.fromEntries(entries.map(([name, [, query]]) => [name, query])));
  // Grafana calls each query's column by its letter.
  const headings = Object.fromEntries(entries.map(([name], index) => [`Value #${letterAt(index)}`, name]));
  const builder = new tables.PanelBuilder()
    .title(title)
    .description(about)
    .unit('short')
    .datasource(DATASOURCE)
    .targets(targets.map((target) => target.legendFormat('__auto').instant().format(prometheus.PromQueryFormat.Table)))
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'organize',
      options: { excludeByName: { Time: true }, renameByName: { [label]: heading, ...headings } },
    })
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(Object.keys(columns)[0] ?? '').desc(true)])
    .span(12)
    .height(8);
  for (const [name, [unit]] of entries) builder.overrideByName(name, [{ id: 'unit', value: unit }]);
  return builder;
}

/** @type {(name: string, query: string, isMany: boolean) => dashboard.QueryVariableBuilder} */
function variable(name, query, isMany) {
  const builder = new dashboard.QueryVariableBuilder(name)
    .label(name)
    .datasource(DATASOURCE)
    .query(`label_values(${query}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
  return isMany
    ? builder.multi(true).includeAll(true).allValue('.+').current({ text: 'All', value: '$__all' })
    : builder;
}

/** @type {(isMany: boolean) => dashboard.QueryVariableBuilder[]} */
const ofNodes = (isMany) => [
  variable('job', 'cotenant_build_info', true),
  variable('instance', 'cotenant_build_info{job=~"$job"}', isMany),
];

const KINDS = {
  fleet: { from: 'now-24h', refresh: '1m', variables: ofNodes(true) },
  node: { from: 'now-1h', refresh: '1m', variables: ofNodes(false) },
  // The recorded series are summed over the nodes.
  harvest: {
    from: 'now-7d',
    refresh: '5m',
    variables: [variable('job', 'job:cotenant_ledger_seconds:increase1m', true)],
  },
};

/**
 * @type {(name: keyof typeof KINDS,
 *   rows: Record<string, (timeseries.PanelBuilder | stat.PanelBuilder | tables.PanelBuilder)[]>) => object}
 */
export function dashboardOf(name, rows) {
  const { from, refresh, variables } = KINDS[name];
  const builder = new dashboard.DashboardBuilder(`cotenant / ${name}`)
    .uid(`cotenant-${name}`)
    .tags(['cotenant'])
    .readonly()
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .time({ from, to: 'now' })
    .refresh(refresh)
    .link(
      new dashboard.DashboardLinkBuilder('cotenant')
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(['cotenant'])
        .keepTime(true),
    )
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'));
  for (const one of variables) builder.withVariable(one);
  let id = 0;
  for (const [title, panels] of Object.entries(rows)) {
    builder.withRow(new dashboard.RowBuilder(title).id(++id));
    for (const panel of panels) builder.withPanel(panel.id(++id));
  }
  return builder.build();
}

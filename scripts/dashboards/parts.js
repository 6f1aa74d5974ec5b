// What both dashboards are made of.
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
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

/** @type {(queries: Panel['queries']) => prometheus.DataqueryBuilder[]} */
const targetsOf = (queries) =>
  Object.entries(queries).map(([legend, expr], index) =>
    new prometheus.DataqueryBuilder()
      .datasource(DATASOURCE)
      .expr(expr)
      .legendFormat(legend)
      .refId(String.fromCharCode(65 + index)),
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

/** @type {(name: 'fleet' | 'node', rows: Record<string, (timeseries.PanelBuilder | stat.PanelBuilder)[]>) => object} */
export function dashboardOf(name, rows) {
  const builder = new dashboard.DashboardBuilder(`cotenant / ${name}`)
    .uid(`cotenant-${name}`)
    .tags(['cotenant'])
    .readonly()
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .time({ from: name === 'fleet' ? 'now-24h' : 'now-1h', to: 'now' })
    .refresh('1m')
    .link(
      new dashboard.DashboardLinkBuilder('cotenant')
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(['cotenant'])
        .keepTime(true),
    )
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
    .withVariable(variable('job', 'cotenant_build_info', true))
    .withVariable(variable('instance', 'cotenant_build_info{job=~"$job"}', name === 'fleet'));
  let id = 0;
  for (const [title, panels] of Object.entries(rows)) {
    builder.withRow(new dashboard.RowBuilder(title).id(++id));
    for (const panel of panels) builder.withPanel(panel.id(++id));
  }
  return builder.build();
}

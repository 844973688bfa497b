"""The kinds of panel, with the defaults that the SDK leaves out."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeVar

from grafana_foundation_sdk.builders import barchart, common, nodegraph, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.builders.dashboard import DashboardLink, FieldColor
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue, FieldColorModeId
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from grafana.scales import AGE, Scale

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
# Each point of a fleet-wide graph reads a sample of every device.
_MOST_POINTS = 300
_Panel = TypeVar(
    "_Panel", stat.Panel, timeseries.Panel, statetimeline.Panel, tables.Panel, barchart.Panel, nodegraph.Panel
)


class Column(NamedTuple):
    title: str
    query: str
    scale: Scale


def drill_down(title: str, uid: str, **variables: str) -> DashboardLink:
    """Each of `variables` is set from a field of the row or series that was clicked."""
    chosen = "".join(f"&var-{name}=${{{source}:percentencode}}" for name, source in variables.items())
    return DashboardLink(title).url(
        f"/d/{uid}?${{__url_time_range}}&${{datasource:queryparam}}&${{job:queryparam}}&${{web:queryparam}}{chosen}"
    )


ROW_TO_LINK = drill_down("Open this link", "fabricwatch-link", device="__data.fields.device", port="__data.fields.port")
ROW_TO_HISTORY = (
    DashboardLink("History in Fabricwatch")
    .url(
        "${web:raw}/#/port?device=${__data.fields.device:percentencode}&port=${__data.fields.port:percentencode}"
        "&since=${__from:date:seconds}&until=${__to:date:seconds}"
    )
    .target_blank(True)
)
ROW_TO_DEVICE = drill_down("Links of this device", "fabricwatch-link-health", device="__data.fields.device")
LINE_TO_DEVICE = drill_down("Links of this device", "fabricwatch-link-health", device="__field.labels.device")
LINE_TO_PAUSES = drill_down("Pauses of this device", "fabricwatch-congestion", device="__field.labels.device")


def figure(title: str, description: str, query: str, scale: Scale, width: int = 4) -> stat.Panel:
    panel = _described(stat.Panel(), title, description, width, 4).with_target(_query(query, "A").instant())
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).graph_mode(options.BigValueGraphMode.NONE)
    return _scaled(panel, scale).color_mode(options.BigValueColorMode.VALUE).no_value("no data")


def graph(title: str, description: str, lines: Mapping[str, str], scale: Scale, width: int = 12) -> timeseries.Panel:
    """`lines` holds each query under its legend."""
    panel = _scaled(_described(timeseries.Panel(), title, description, width, 8), scale)
    panel.targets([*_lines(lines)]).max_data_points(_MOST_POINTS).line_width(1).legend(_legend(True))
    panel.tooltip(_tooltip(options.TooltipDisplayMode.MULTI))
    panel.color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
    if scale.steps:
        panel.thresholds_style(common.GraphThresholdsStyleConfig().mode(options.GraphThresholdsStyleMode.DASHED))
    return panel.scale_distribution(_logarithmic()) if scale.logarithmic else panel


def timeline(title: str, description: str, lines: Mapping[str, str], scale: Scale, width: int) -> statetimeline.Panel:
    panel = _scaled(_described(statetimeline.Panel(), title, description, width, 6), scale)
    panel.targets([*_lines(lines)]).max_data_points(_MOST_POINTS).merge_values(True).legend(_legend(False))
    # Coloured by thresholds, the panel would show their ranges in place of the words.
    panel.color_scheme(FieldColor().mode(FieldColorModeId.FIXED).fixed_color("gray"))
    return panel.tooltip(_tooltip(options.TooltipDisplayMode.SINGLE))


def table(
    title: str,
    description: str,
    labels: Sequence[str],
    columns: Sequence[Column],
    link: DashboardLink | None = None,
    *,
    sort_by: Sequence[str] = (),
    empty: str = "no data",
    width: int = 24,
    height: int = 10,
) -> tables.Panel:
    """Rows are joined on the labels that the queries share. They are sorted by the first column unless told."""
    panel = _described(tables.Panel(), title, description, width, height).filterable(True).no_value(empty)
    names = {}
    for ref_id, column in zip(ascii_uppercase, columns, strict=False):
        panel.with_target(_rows(column.query, ref_id))
        names[f"Value #{ref_id}" if len(columns) > 1 else "Value"] = column.title
        panel.override_by_name(column.title, _cell(column.scale))
    order = {name: index for index, name in enumerate([*labels, *names])}
    panel.with_transformation(_transform("merge"))
    panel.with_transformation(
        _transform("organize", excludeByName={"Time": True}, indexByName=order, renameByName=names)
    )
    for label in labels:
        panel.override_by_name(label, [DynamicConfigValue("noValue", "-")])
    if link is ROW_TO_LINK:
        panel.override_by_name("port", [DynamicConfigValue("links", [link.build(), ROW_TO_HISTORY.build()])])
    elif link:
        panel.override_by_name("device", [DynamicConfigValue("links", [link.build()])])
    keys = sort_by or [columns[0].title]
    return panel.sort_by([common.TableSortByFieldState().display_name(key).desc(True) for key in keys])


def alert_table(title: str, firing: str, height: int = 8) -> tables.Panel:
    labels = ("severity", "kind", "device", "port", "peer_device", "peer_port", "cause", "rack", "id")
    return table(
        title,
        "One row for each physical fault. `fabricwatch alerts` and the web page have its evidence and remedy.",
        labels,
        [Column("started", f"1000 * max by ({', '.join(labels)}) ({firing})", AGE)],
        ROW_TO_LINK,
        empty="none",
        height=height,
    )


def bars(title: str, description: str, query: str, label: str, scale: Scale, width: int = 12) -> barchart.Panel:
    panel = _scaled(_described(barchart.Panel(), title, description, width, 8), scale).with_target(_rows(query, "A"))
    panel.with_transformation(_transform("organize", excludeByName={"Time": True}))
    panel.with_transformation(_transform("sortBy", sort=[{"field": label}]))
    panel.x_field(label).legend(_legend(False)).tooltip(_tooltip(options.TooltipDisplayMode.SINGLE))
    panel.color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
    return panel.scale_distribution(_logarithmic()) if scale.logarithmic else panel


def node_graph(title: str, description: str, nodes: str, edges: str) -> nodegraph.Panel:
    """Both queries give ratios, which are shown as whole percents."""
    panel = _described(nodegraph.Panel(), title, description, 24, 16)
    panel.targets([_rows(f"round(100 * ({query}))", name) for name, query in (("nodes", nodes), ("edges", edges))])
    panel.nodes(nodegraph.NodeOptions().main_stat_unit("%")).edges(nodegraph.EdgeOptions().main_stat_unit("%"))
    # The panel looks for a field of this name, and renaming changes only what is displayed.
    return panel.with_transformation(
        _transform("calculateField", mode="reduceRow", reduce={"reducer": "sum"}, alias="mainstat", timeSeries=False)
    )


def _described(panel: _Panel, title: str, description: str, width: int, height: int) -> _Panel:
    return panel.title(title).description(description).span(width).height(height).datasource(DATASOURCE)


def _scaled(panel: _Panel, scale: Scale) -> _Panel:
    panel.unit(scale.unit).thresholds(scale.thresholds()).mappings(scale.mappings())
    return panel if scale.decimals is None else panel.decimals(scale.decimals)


def _cell(scale: Scale) -> list[DynamicConfigValue]:
    properties: dict[str, object] = {"unit": scale.unit, "noValue": "-", "decimals": scale.decimals}
    if scale.steps or scale.words:
        properties |= {"thresholds": scale.thresholds().build(), "mappings": scale.mappings()}
        properties["custom.cellOptions"] = {"type": "color-text"}
    return [DynamicConfigValue(name, value) for name, value in properties.items() if value is not None]


def _query(expression: str, ref_id: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).expr(expression).ref_id(ref_id)


def _rows(expression: str, ref_id: str) -> prometheus.Dataquery:
    return _query(expression, ref_id).instant().format(PromQueryFormat.TABLE)


def _lines(lines: Mapping[str, str]) -> list[prometheus.Dataquery]:
    return [
        _query(expression, ref_id).range().legend_format(legend)
        for ref_id, (legend, expression) in zip(ascii_uppercase, lines.items(), strict=False)
    ]


def _transform(name: str, **settings: Any) -> DataTransformerConfig:
    return DataTransformerConfig(name, options=settings)


def _legend(shown: bool) -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(shown).display_mode(options.LegendDisplayMode.LIST)
    return legend.placement(options.LegendPlacement.BOTTOM)


def _tooltip(mode: options.TooltipDisplayMode) -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(mode).sort(options.SortOrder.DESCENDING)


def _logarithmic() -> common.ScaleDistributionConfig:
    return common.ScaleDistributionConfig().type(options.ScaleDistribution.LOG).log(10)

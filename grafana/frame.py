"""What surrounds the panels: variables, annotations and the links between dashboards."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders.dashboard import (
    AnnotationQuery,
    Dashboard,
    DashboardLink,
    DatasourceVariable,
    QueryVariable,
    TextBoxVariable,
)
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

from collector.model.address import DEFAULT_HTTP
from grafana.panels import DATASOURCE
from grafana.queries import matches, series

_TAG = "fabricwatch"
_MOST_ANNOTATIONS = 25


def one_of(name: str, selector: str) -> QueryVariable:
    """A choice among the values of the label `name`."""
    query = f"label_values({selector}, {name})"
    variable = QueryVariable(name).label(name.replace("_", " ").capitalize()).datasource(DATASOURCE)
    variable.query({"query": query, "refId": name}).definition(query)
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(model.VariableSort.NATURAL_ASC)


def any_of(name: str, selector: str) -> QueryVariable:
    """All is a wildcard, not a list of thousands; it also takes in what lacks the label."""
    everything = model.VariableOption(selected=True, text="All", value="$__all")
    return one_of(name, selector).multi(True).include_all(True).all_value(".*").current(everything)


def place_variables() -> list[QueryVariable]:
    """Each narrows the next."""
    names = ("fabric", "rack", "device")
    return [any_of(name, series("device_info", *map(matches, names[:index]))) for index, name in enumerate(names)]


def web_address() -> TextBoxVariable:
    """Not `instance`: a browser may reach the collector by another address than Prometheus does."""
    address = f"http://{DEFAULT_HTTP}"
    variable = TextBoxVariable("web").label("Web page").description("Fabricwatch's address, with no slash at its end")
    return variable.default_value(address).current(model.VariableOption(text=address, value=address))


def dashboard(
    uid: str,
    title: str,
    description: str,
    variables: Sequence[QueryVariable | TextBoxVariable],
    annotated: str,
    panels: Sequence[Builder[model.Panel]],
) -> model.Dashboard:
    """`annotated` selects the alerts that are marked on the graphs."""
    board = Dashboard(f"Fabricwatch / {title}").uid(f"fabricwatch-{uid}").description(description).tags([_TAG])
    board.time("now-1h", "now").refresh("1m").tooltip(model.DashboardCursorSync.CROSSHAIR)
    board.link(DashboardLink("Fabricwatch").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG]).keep_time(True))
    board.with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
    for variable in (any_of("job", "fabricwatch_build_info"), *variables):
        board.with_variable(variable)
    board.annotation(_alert_marks(annotated))
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        board.with_panel(panel)
    built = board.build()
    # By the SDK's default these are folded into a menu.
    for control in (built.links or [])[0], (built.annotations.list_val or [])[0]:
        control.placement = None  # type: ignore[assignment]
    return built


def _alert_marks(firing: str) -> AnnotationQuery:
    newest = f"topk({_MOST_ANNOTATIONS}, max by (id, kind, severity, device, port, cause) ({firing}))"
    marks = AnnotationQuery().name("Alerts").datasource(DATASOURCE).enable(True).icon_color("red").expr(newest)
    return marks.title_format("{{kind}}").text_format("{{device}} {{port}}").tag_keys("severity,cause")

"""The report as one page that needs nothing else and runs no script."""

from importlib import resources

from samebits import __version__
from samebits._tooling._text import counted
from samebits.debug.report import _ending, _report
from samebits.debug.report._graph_drawing import draw_graph
from samebits.debug.report._markup import Markup, tag
from samebits.debug.report._plots import plots
from samebits.debug.report._report import SIDES, Json, Report

_MOST_ORIGINS = 20
_MOST_ENTRIES = 200
_LINES_AROUND = 4
_LEGEND = {"origin": "origin", "same": "equal", "different": "different", "one-sided": "on one side only"}


def page(report: Report) -> str:
    result = report.result
    style = resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        ),
        tag("title", f"samebits: {report.headline()}"),
        tag("style", Markup(style)),
    )
    origins = [_origin(report, origin, number) for number, origin in enumerate(result["origins"][:_MOST_ORIGINS], 1)]
    main = tag(
        "main",
        _header(report),
        [tag("p", text, class_="warning") for text in result["problems"] + report.warnings],
        _section("Not restored", _list(report.not_restored())),
        _section("The optimizers' settings differ", _list(report.hyper_parameters())),
        _section("Steps", _steps(result["steps"])),
        _section("How far apart", plots(result)),
        _section("Origins, earliest first", origins and origins + _rest(len(result["origins"]) - _MOST_ORIGINS)),
        _section("On one side only, changing no value", _list(report.harmless())),
        _section("The environments differ", _environment(report.environment())),
        _section("Not seen by the recorder", _list(report.blind_spots())),
        _section("Next", _list(report.advice)),
        tag("footer", f"samebits {__version__}"),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', main), lang='en')}\n"


def _section(title: str, content: list[Markup]) -> Markup:
    return tag("section", tag("h2", title), content) if content else Markup()


def _rest(count: int) -> list[Markup]:
    return [tag("p", f"And {count:,} more, which --json lists.", class_="quiet")] if count > 0 else []


def _list(entries: list[str]) -> list[Markup]:
    items = [tag("li", entry) for entry in entries[:_MOST_ENTRIES]]
    return [tag("ul", items, class_="card"), *_rest(len(entries) - _MOST_ENTRIES)] if entries else []


def _badge(side: str) -> Markup:
    return tag("span", side.upper(), class_=f"badge {side}")


def _legend(names: dict[str, str]) -> Markup:
    return tag("p", [tag("span", tag("i", class_=state), name) for state, name in names.items()], class_="legend")


def _header(report: Report) -> Markup:
    runs = [
        tag("div", _badge(side), tag("code", report.labels[side]), tag("span", report.extent(side), class_="quiet"))
        for side in SIDES
    ]
    return tag(
        "header",
        tag("h1", report.headline(), class_=report.result["verdict"]),
        tag("p", _ending.sentence(report.result), class_="ending"),
        tag("p", report.tally(), class_="quiet"),
        tag("div", runs, class_="runs"),
    )


def _steps(spans: list[Json]) -> list[Markup]:
    """A strip of the runs of like steps. A short one stays wide enough for its label."""
    if not spans:
        return []
    total = spans[-1]["last"] + 1
    cells, legend = [], {}
    for span in spans[:_MOST_ENTRIES]:
        first, last = span["first"], span["last"]
        name = str(first) if first == last else f"{first}\N{EN DASH}{last}"
        state = {"same": "same", "different": "origin"}.get(span["state"], "one-sided")
        legend[state] = {"same": "equal", "origin": "different"}.get(state, f"only in {span['state'][-1].upper()}")
        cells.append(
            tag(
                "div",
                name,
                class_=f"{state}{' detailed' if span['detailed'] else ''}",
                style=f"flex-grow:{(last - first + 1) * 1000 / total:.1f}",
                title=f"{span['state']}, {'with' if span['detailed'] else 'without'} op detail",
            )
        )
    if any(span["detailed"] for span in spans):
        legend["detailed"] = "recorded op by op"
    note = "Steps count from 0. The last is what follows the last optimizer step."
    return [tag("div", cells, class_="steps"), _legend(legend), tag("p", note, class_="quiet")]


def _origin(report: Report, origin: Json, number: int) -> Markup:
    title = tag(
        "summary",
        tag("b", origin["cause"][:1].upper() + origin["cause"][1:]),
        tag("span", f"{report.when(origin)}{_report.times(origin)}", class_="quiet"),
    )
    facts = [tag("p", origin["detail"])] if origin["detail"] else []
    if origin["difference"]:
        facts.append(tag("p", _report.size_of(origin["difference"]), class_="size"))
    if origin["lasting"] is False:
        facts.append(tag("p", "It reaches no output and none of the state.", class_="quiet"))
    body = [*facts, tag("div", [_side(report, origin, side) for side in SIDES], class_="pair")]
    body += _stretch(report, origin)
    graph = origin.get("graph") or {}
    if any(graph.values()):
        drawings = [tag("div", _badge(side), draw_graph(graph[side]), class_="graph") for side in SIDES]
        states = {node["state"] for side in SIDES for node in graph[side]}
        body += [
            tag("h3", "The graph around it"),
            tag("div", drawings, class_="pair"),
            _legend({state: name for state, name in _LEGEND.items() if state in states}),
        ]
    return tag("details", title, tag("div", body), class_="card", open="" if number == 1 else None)


def _stretch(report: Report, origin: Json) -> list[Markup]:
    """From the last values that agree to the first that do not."""

    def values(title: str, found: Json | None) -> list[Markup]:
        if not found:
            return []
        sides = [tag("h4", _badge(side), tag("code", _report.describe_values(found, side))) for side in SIDES]
        return [
            tag("h3", f"{title} (relative {_report.distance(found['relative'])})"),
            tag("div", sides, class_="pair"),
        ]

    def lines(side: str) -> Markup:
        rows = []
        for line in map(_report.innermost, origin[side]["between"]):
            source = report.source(side, line, around=0)
            is_blamed = all(line[key] == _report.innermost(origin[side])[key] for key in ("file", "line"))
            text = source.lines[line["line"]] if source else ""
            number = tag("span", str(line["line"]))
            rows.append(tag("div", number, text, class_="here" if is_blamed else None, title=_report.line_of(line)))
        return tag("div", tag("div", rows), class_="source")

    between = [tag("h3", "The lines between"), tag("div", [lines(side) for side in SIDES], class_="pair")]
    return [
        *values("The last values that agree", origin["agreed"]),
        *(between if origin["a"]["between"] else []),
        *values("The first that do not", origin["differing"]),
    ]


def _side(report: Report, origin: Json, side: str) -> Markup:
    op = origin[side]
    call = _report.call(op, origin[_report.other(side)])
    parts = [tag("h4", _badge(side), tag("span", _report.lead(origin, side), tag("code", call)))]
    for words, line in _report.frames(op):
        parts += [tag("p", words, class_="quiet"), _source(report, side, line)]
    if origin["terms"]:
        parts.append(tag("p", "computes ", tag("code", origin["terms"][side]), class_="terms"))
    return tag("div", parts, _values(origin, side), class_="side")


def _source(report: Report, side: str, op: Json) -> Markup:
    source = report.source(side, op, _LINES_AROUND)
    if source is None:
        return tag("p", "The source is not at hand.", class_="quiet") if op["file"] else Markup()
    lines = [
        tag("div", tag("span", str(number)), text, class_="here" if number == op["line"] else None)
        for number, text in source.lines.items()
    ]
    edited = [tag("p", f"Note: {_report.EDITED}.", class_="warning")] if source.edited else []
    return tag("div", tag("div", tag("div", lines), class_="source"), edited)


def _values(origin: Json, side: str) -> Markup:
    """The op's operands and results, with the hashes that the other side lacks marked."""
    op, other = origin[side], origin[_report.other(side)]
    theirs = {value["hash"] for value in other["operands"] + other["outputs"]}
    named = [(f"{'t' if origin['terms'] else 'in '}{i}", value) for i, value in enumerate(op["operands"][:8], 1)]
    named += [("out", value) for value in op["outputs"][:4]]
    rows = [
        tag(
            "tr",
            tag("th", name),
            tag("td", _report.type_of(value)),
            tag("td", value["hash"][:8], class_=None if value["hash"] in theirs else "differs", title=value["hash"]),
            tag("td", _range(value), class_="quiet"),
        )
        for name, value in named
    ]
    return tag("div", tag("table", rows, class_="values"), class_="scroll") if rows else Markup()


def _range(value: Json) -> str:
    low, high = ("?" if value[end] is None else f"{value[end]:.4g}" for end in ("min", "max"))
    span = low if low == high else f"{low} to {high}"
    return f"{span}, {counted(value['not_finite'], 'element')} not finite" if value["not_finite"] else span


def _environment(entries: list[Json]) -> list[Markup]:
    rows = [
        tag("tr", tag("th", entry["name"]), [tag("td", "unset" if entry[s] is None else entry[s]) for s in SIDES])
        for entry in entries[:_MOST_ENTRIES]
    ]
    head = tag("tr", tag("th"), [tag("th", _badge(side)) for side in SIDES])
    return [tag("div", tag("table", head, rows, class_="settings"), class_="card")] if rows else []

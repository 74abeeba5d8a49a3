"""The report of `reproduce vin`, drawn from the content of results.json."""

from typing import Any

from gridlens.report import palette
from gridlens.report.community_network import network_figure
from gridlens.report.page import render

_READINGS = {"rate": "Power limit lowered", "flow": "All battery flow scaled"}
_COLOURS = {"STM": palette.GREY, "CCN": palette.SKY, "CAN": palette.BLUE, "KSN": palette.ORANGE}
_MARK = {"mode": "markers", "hoverinfo": "x+y"}


def study_report(results: dict[str, Any]) -> str:
    return render("vin_study.html", results=results, readings=_READINGS, figures=study_figures(results))


def study_figures(results: dict[str, Any]) -> dict[str, Any]:
    example = results["example"]
    return (
        {"example": _trend(example)}
        | {f"network: {name}": network_figure(vin) for name, vin in example["networks"].items()}
        | {f"{key}: {how}": _boxes(results, how, key) for key in ("spearman_r", "ndcg_r") for how in _READINGS}
        | {f"roots: {how}": _roots(results, how) for how in _READINGS}
    )


def _colour(network: str) -> str:
    return palette.VERMILION if network == "KSN MX" else _COLOURS.get(network[:3], palette.GREEN)


def _trend(example: dict[str, Any]) -> dict[str, Any]:
    data = [
        {"x": vin["time"], "y": vin["spearman"], "name": name, "line": {"color": _colour(name), "width": 1.5}}
        for name, vin in example["networks"].items()
    ]
    health = {"x": data[0]["x"], "y": example["health"], "name": "1 - drift", "yaxis": "y2"}
    layout = {
        "yaxis": {"title": {"text": "Spearman similarity"}},
        "yaxis2": {"overlaying": "y", "side": "right", "showgrid": False, "tickvals": [0, 1], "automargin": True},
    }
    traces = [*data, health | {"line": {"color": palette.INK, "dash": "dot"}}]
    return {"data": traces, "layout": layout | {"height": 280}}


def _boxes(results: dict[str, Any], how: str, key: str) -> dict[str, Any]:
    scores, healthy = results["scores"][how], results["scores"].get("healthy", {})
    names = sorted(scores, key=lambda name: scores[name][f"mean_{key}"])
    data = [
        {"type": "box", "x": scores[name][key], "name": name, "showlegend": False, "hoverinfo": "y"}
        | {"marker": {"color": _colour(name), "size": 3}, "line": {"width": 1.5}}
        for name in names
    ]
    for label, means, symbol in (
        ("Mean", scores, "triangle-up"),
        ("Healthy runs against a clock", healthy, "x-thin-open"),
    ):
        points = {"x": [means[name][f"mean_{key}"] for name in names if means], "y": names, "name": label}
        data.append(points | _MARK | {"marker": {"color": palette.INK, "symbol": symbol, "size": 8}})
    best = results["paper"]["best_r"]
    paper = {
        "type": "line",
        "x0": best,
        "x1": best,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"dash": "dot", "width": 1},
    }
    layout = {"xaxis": {"range": [-1, 1], "title": {"text": "Pearson's R with the drift"}}, "shapes": [paper]}
    return {"data": data, "layout": layout | {"height": 460}}


def _roots(results: dict[str, Any], how: str) -> dict[str, Any]:
    scores, paper = results["scores"][how], results["paper"]["roots"]
    names = sorted(scores, key=lambda name: scores[name]["root"])
    found, stopped = ([scores[name][key] for name in names] for key in ("root", "root_with_stopping_rule"))
    data = [
        {"type": "bar", "orientation": "h", "x": found, "y": names, "showlegend": False, "hoverinfo": "x+y"}
        | {"marker": {"color": [_colour(name) for name in names]}},
        {"x": stopped, "y": names, "name": "With the stopping rule", "marker": {"color": palette.INK}} | _MARK,
        {"x": list(paper.values()), "y": list(paper), "name": "The paper"}
        | {"marker": {"color": palette.INK, "symbol": "diamond-open", "size": 11}}
        | _MARK,
    ]
    layout = {
        "xaxis": {"range": [-0.02, 1.03], "tickformat": ".0%", "title": {"text": "Runs rooted in the right home"}}
    }
    return {"data": data, "layout": layout | {"height": 460}}

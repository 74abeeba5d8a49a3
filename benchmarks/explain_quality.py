"""The shipped network's explanations on generated grids that it was not trained on, with a week of ordinary meters.

python benchmarks/explain_quality.py [--model FILE] [--cases 120] [--slow-cases 25] [--out figures.json]

Integrated gradients and GNNExplainer take only the first --slow-cases. Exits with 1 if a target is missed.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from gridlens.detect.findings import REPAIRED
from gridlens.detect.graph import Graph, evidence_arrays
from gridlens.detect.model import load_model
from gridlens.detect.verdict import judge
from gridlens.explain.assessment import GROUPS, assess
from gridlens.explain.methods import CONTROL, DEFAULT, EXPLAINERS
from gridlens.explain.named import Question
from gridlens.io.output import to_json
from gridlens.progress import silent
from gridlens.train.samples import bus_labels, draw_case, stream
from gridlens.train.scenarios import week_scenario

LEAST_SCORE, LEAST_LEAD, LEAST_TOP_LINE = 0.8, 0.2, 0.9
SLOW = ("integrated-gradients", "gnn-explainer")
QUICK = [method for method in EXPLAINERS if method not in SLOW]


def top_lines(case, verdict, network, graph):
    """For each true finding, bus of it and method: whether the explanation's top line is the faulty one."""
    truth, names = {(error["kind"], error["line"]) for error in case.truth()["errors"]}, list(case.model.buses.name)
    area = verdict.evidence.area
    for finding in verdict.findings:
        if finding.probability >= REPAIRED and (finding.kind, finding.element) in truth:
            question = Question(case.model, verdict, network, graph, np.array([names.index(b) for b in finding.buses]))
            for method in QUICK:
                lines = question.about(finding).answer(method).lines
                for place in range(len(finding.buses)):
                    listed = [line for line in area.line[list(lines.of(place))] if line >= 0]
                    yield finding.kind, place, method, list(case.model.lines.name[listed[:1]]) == [finding.element]


def print_fidelity(title, methods):
    print(f"\n{title:32}", *(f"{group:>7}" for group in GROUPS), "   fid+    fid-  ms/bus")
    print(f"{'buses':32}", *(f"{(methods[CONTROL][group] or {}).get('buses', 0):7}" for group in GROUPS))
    for method, by in methods.items():
        figures = [by[group]["characterization"] if by[group] else np.nan for group in GROUPS]
        figures += [by["flagged"]["fidelity_plus"], by["flagged"]["fidelity_minus"], by["ms_per_bus"]]
        print(f"{method:32}", *(f"{figure:7.3f}" for figure in figures))


def main(model, cases, slow_cases, out):
    model, graphs, hits = load_model(model), [], defaultdict(list)
    for index in range(cases):
        case, evidence = draw_case(stream(0, "test", "evidence", index), week_scenario)
        labels = {"y": bus_labels(evidence.area, case.errors), "y_weight": evidence.area.bus >= 0}
        graphs.append(Graph.of(**evidence_arrays(evidence), **labels))
        if case.errors:
            for *key, hit in top_lines(case, judge(case.model, evidence, model), model.network, graphs[-1]):
                hits[tuple(key)].append(hit)
    figures = assess(model.network, graphs, QUICK, 0.5, silent)
    figures["slow"] = assess(model.network, graphs[:slow_cases], [DEFAULT, *SLOW], 0.5, silent)["methods"]
    print_fidelity(f"Characterization, {cases} cases", figures["methods"])
    print_fidelity(f"The first {slow_cases}", figures["slow"])
    for name in ("categories", "caution", "missing_connections", "missing_connections_without_spatial_edges"):
        print(f"\n{name}: {figures[name]}")
    print(f"\n{'Top line is the faulty one':34} {'n':>4}", *(f"{method[:9]:>9}" for method in QUICK))
    for kind, place in sorted({key[:2] for key in hits}):
        shares = (f"{np.mean(hits[kind, place, method]):9.3f}" for method in QUICK)
        print(f"{kind:18} bus {place + 1:<11} {len(hits[kind, place, DEFAULT]):4}", *shares)
    shown = [hit for (_, place, method), some in hits.items() if (place, method) == (0, DEFAULT) for hit in some]
    print(f"As in the report of check, on the first bus: {np.mean(shown):.3f} of {len(shown)} true findings")
    if out:
        out.write_text(to_json(figures))
    own, control = (figures["methods"][method]["flagged"]["characterization"] for method in (DEFAULT, CONTROL))
    return own >= max(LEAST_SCORE, control + LEAST_LEAD) and np.mean(shown) >= LEAST_TOP_LINE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--cases", type=int, default=120)
    parser.add_argument("--slow-cases", type=int, default=25)
    parser.add_argument("--out", type=Path)
    sys.exit(not main(**vars(parser.parse_args())))

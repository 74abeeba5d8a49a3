"""What the evaluations and reproductions return: the content of their JSON files, which also shows itself."""

from typing import Any

from gridlens.api.display import Displayed


class Evaluation(dict[str, Any], Displayed):
    """The content of evaluation.json. It has a table for each setting."""

    def _page(self) -> str:
        return self._page_of_tables("Evaluation", f"On {self['cases']} cases for each setting.")

    def _tables(self) -> dict[str, Any]:
        return {
            setting: _rows("method" if "both" in figures else "kind", figures)
            for setting, figures in self["settings"].items()
        }


class ExplainerEvaluation(dict[str, Any], Displayed):
    """The content of explainers.json."""

    def _page(self) -> str:
        return self._page_of_tables("Evaluation of the explainers", f"On {self['cases']} cases.")

    def _tables(self) -> dict[str, Any]:
        methods = self["methods"]
        return {
            "fidelity": [
                {"method": method, "buses": group} | figures
                for method, by_group in methods.items()
                for group, figures in by_group.items()
                if isinstance(figures, dict)
            ],
            "speed": [{"method": method, "ms_per_bus": own["ms_per_bus"]} for method, own in methods.items()],
            "mistakes": [{"category": name, "buses": count} for name, count in self["categories"].items()],
        }


class VinStudy(dict[str, Any], Displayed):
    """The content of the results.json of `reproduce_vin`."""

    def _page(self) -> str:
        from gridlens.report.vin_study import study_report

        return study_report(self)

    def _tables(self) -> dict[str, Any]:
        scores = [
            {"fault": how, "network": name} | {key: value for key, value in own.items() if not isinstance(value, list)}
            for how, networks in self["scores"].items()
            for name, own in networks.items()
        ]
        claims = [{"fault": how} | claim for how, own in self["claims"].items() for claim in own]
        return {"claims": claims, "scores": scores, "table_1": _rows("target", self["table_1"])}

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.vin_study import study_figures

        return study_figures(self)


class ThesisStudy(dict[str, Any], Displayed):
    """The content of the results.json of `reproduce_thesis`. In its tables, a figure over seeds is their mean."""

    def _page(self) -> str:
        from gridlens.report.thesis_study import thesis_report

        return thesis_report(self)

    def _tables(self) -> dict[str, Any]:
        experiments = self["experiments"]
        claims = [{"experiment": one["title"]} | claim for one in experiments for claim in one["claims"]]
        return {"claims": claims} | {
            table["title"]: [dict(zip(table["columns"], map(_mean, row), strict=True)) for row in table["rows"]]
            for one in experiments
            for table in one["tables"]
        }

    def _figures(self) -> dict[str, Any]:
        from gridlens.report.thesis_study import thesis_figures

        return thesis_figures(self)


def _rows(column: str, by_name: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    return [{column: name} | figures for name, figures in by_name.items()]


def _mean(cell: Any) -> Any:
    return cell["mean"] if isinstance(cell, dict) else cell

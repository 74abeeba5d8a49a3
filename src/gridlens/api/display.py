"""How a result shows itself in a notebook, and gives its tables and figures."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class Displayed(ABC):
    """A result gives its page, and its tables and figures as plain data; the libraries are imported on demand."""

    @abstractmethod
    def _page(self) -> str:
        """The content of report.html."""

    @abstractmethod
    def _tables(self) -> Mapping[str, Any]:
        """By name, anything that `pandas.DataFrame` takes."""

    def _figures(self) -> Mapping[str, Any]:
        """By name, anything that `report.page.figure` takes."""
        return {}

    def _page_of_tables(self, heading: str, lead: str) -> str:
        """For a result that has no report of its own."""
        from gridlens.report.page import render

        tables = {
            name: (list(table), table.astype(object).to_numpy().tolist()) for name, table in self.tables().items()
        }
        return render("tables.html", heading=heading, lead=lead, tables=tables)

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The result as DataFrames, by name."""
        import pandas as pd

        return {name: pd.DataFrame(rows) for name, rows in self._tables().items()}

    def figures(self) -> dict[str, "Figure"]:
        """The result as plotly figures, by name."""
        from plotly.graph_objects import Figure

        from gridlens.report.page import themed

        return {name: Figure(themed(spec)) for name, spec in self._figures().items()}

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts away from the notebook.
        return (
            '<iframe title="gridlens report" sandbox="allow-scripts allow-modals allow-downloads" '
            f'style="width:100%;height:800px;border:0" srcdoc="{html.escape(self._page())}"></iframe>'
        )

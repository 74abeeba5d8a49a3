import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest
from markupsafe import Markup

from gridlens.report.page import figure


def embedded(html):
    return json.loads(re.fullmatch(r"<div [^<>]*><script [^<>]*>([^<>]*)</script></div>", html)[1])


@pytest.mark.parametrize("build", [dict, go.Figure])
def test_names_stay_text_in_the_page_and_in_plotly(build):
    trace = {"type": "scatter", "text": ["</script><b>A&B\nnext"], "hovertemplate": "<b>%{text}</b>"}
    shown = embedded(figure(build(data=[trace]), label='"><i>'))["data"][0]
    assert shown["text"] == ["&lt;/script&gt;&lt;b&gt;A&amp;B<br>next"]
    assert shown["hovertemplate"] == "<b>%{text}</b>"


def test_arrays_become_strict_json():
    trace = {"x": np.array(["2025-01-31T10:00"], "M8[ns]"), "y": np.array([np.nan]), "name": Markup("<i>y</i>")}
    shown = embedded(figure({"data": [trace]}, label=""))["data"][0]
    assert shown == {"x": ["2025-01-31T10:00:00"], "y": [None], "name": "<i>y</i>"}

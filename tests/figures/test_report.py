"""The page is whole and harmless, and its diagnostics notice faults that were planted."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.api.plots import _own_scene
from cwmglm_cli.output.report.commands import quoted
from cwmglm_cli.output.report.findings import findings
from tests.figures.looking import Page, svg_text
from tests.support import admissions


def cautions(data, **options):
    scene = _own_scene(cwm.fit(data, **options), data)
    return {finding.topic: finding.text for finding in findings(scene) if finding.caution}


def test_the_page_needs_nothing_else_and_keeps_text_as_text():
    name = "<script>alert(1)</script>"
    data = admissions().rename(columns={"age": name, "cost": "{{ 6*7 }}"})
    model = cwm.fit(data, y="{{ 6*7 }}", x=[name], k=1)
    html = cwm.report(model, data, data_file='"><b>.csv')
    page = Page(html)
    assert not {"script", "link", "b", "iframe"} & {tag for tag, _ in page.tags}
    targets = [
        value for _, attrs in page.tags for key, value in attrs.items() if key in ("src", "href")
    ]
    assert all(target.startswith(("data:", "#")) for target in targets)
    assert "://" not in html
    assert name in page.inside("td")
    assert {name, "{{ 6*7 }}"} <= set(svg_text(page.images[0]))
    slope = np.polyfit(data[name].astype(float), data["{{ 6*7 }}"].astype(float), 1)[0]
    assert float(page.inside("td")[page.inside("td").index(name) + 1]) == pytest.approx(
        slope, rel=1e-3
    )


def test_a_selection_s_report_shows_its_ranking_first():
    data = admissions()
    page = Page(cwm.report(cwm.select(data, xnormal="age", k="1/2", ndraw=2), data))
    assert "BIC by number of classes" in svg_text(page.images[0])
    assert "Best by BIC" in page.text


def test_other_data_are_refused(stays):
    with pytest.raises(cwm.InputError, match="not the data that the model was fitted to"):
        cwm.report(stays[0], stays[1].head(500))


def test_the_true_model_draws_no_caution(stays):
    assert cautions(stays[1], y="los", family="poisson", xnormal="age severity", k=3) == {}


def test_planted_faults_are_noticed():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"heavy": rng.standard_t(4, 5000), "x": rng.normal(size=5000)})
    data["spread"] = rng.negative_binomial(2, 0.2, 5000)
    data["zeros"] = rng.poisson(3, 5000) * (rng.random(5000) > 0.2)
    data["gappy"] = data.x.where(data.index % 5 > 0)
    data["close"] = data.x + 2 * (data.index % 2)
    data["rare"] = data.x + 30 * (data.index < 20)
    data["bent"] = data.x**2 + rng.normal(size=5000)
    assert "still follow x" in cautions(data, y="bent", x="x", k=1)["Form"]
    assert cautions(data, y="bent", x="c.x##c.x", k=1) == {}
    assert "--family t" in cautions(data, y="heavy", k=1)["Tails"]
    assert "--family nbinomial" in cautions(data, y="spread", family="poisson", k=1)["Tails"]
    assert cautions(data, y="spread", family="nbinomial", k=1) == {}
    assert "--family zip" in cautions(data, y="zeros", family="poisson", k=1)["Zeros"]
    assert cautions(data, y="zeros", family="zip", k=1) == {}
    assert "20% of the selected rows (1,000)" in cautions(data, xnormal="gappy", k=1)["Rows"]
    assert "overlap heavily" in cautions(data, xnormal="close", vcov="EEE", ndraw=2)["Separation"]
    assert "about 20 rows" in cautions(data, xnormal="rare", ndraw=4)["Class sizes"]
    hurried = cautions(data, xnormal="close", ndraw=1, iterate=2, vce="conditional")
    assert {"From the fit", "Search", "Standard errors"} <= set(hurried)


def test_the_commands_are_quoted_for_this_systems_shell():
    words = ["age i.ward", "c.age##i.ward", 'sex=="F" & age<65', "a!=b | c>1", "my data\\a b.csv"]
    words += ["Größe", "x*", ";", "-9,999", "it's", "(a)"]
    echo = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *words]
    done = subprocess.run(" ".join(map(quoted, echo)), shell=True, capture_output=True)
    assert json.loads(done.stdout) == words

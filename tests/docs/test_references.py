"""What the pages name must exist: files, headings, options, limits and the keys of a model."""

import dataclasses
import re
import typing

import pytest

import cwmglm_cli
from cwmglm_cli.core import limits
from cwmglm_cli.core.specification import COVARIANCE_MODELS, FAMILIES
from tests.docs.pages import page, prose
from tests.support import ROOT

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "examples/*.md", "data/*.md", "benchmarks/*.md")
    for path in ROOT.glob(pattern)
)


def anchors(name):
    headings = re.findall(r"^#+ (.*)", prose(name), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def quoted_words(name):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose(name)))))


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(name)):
        path, _, anchor = link.partition("#")
        target = (ROOT / name).parent / path if path else ROOT / name
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    listed = page("README.md")
    assert not [name for name in PAGES if name.startswith("docs/") and f"({name})" not in listed]


WITH_OPTIONS = ("tutorial", "finite-mixtures", "latent-classes", "trajectories", "missing-values")
WITH_OPTIONS += ("longitudinal", "imputation", "responses", "from-stata", "from-r", "limits")


@pytest.mark.parametrize("name", ["README.md", *(f"docs/{n}.md" for n in WITH_OPTIONS)])
def test_options_exist(name):
    option = re.compile(r"--[a-z][a-z-]*")
    assert set(option.findall(page(name))) <= set(option.findall(page("docs/commands.md")))


def test_the_stated_limits_are_the_real_ones():
    rows = re.findall(r"\| ([\d,]+)( GiB)? \| `(MAX_\w+)` \|", page("docs/limits.md"))
    stated = {name: int(n.replace(",", "")) * (2**30 if gib else 1) for n, gib, name in rows}
    assert stated == {name: n for name, n in vars(limits).items() if name.startswith("MAX_")}
    assert (
        f"Up to {limits.MAX_CLASSES} classes, {limits.MAX_NORMAL_VARIABLES} normal variables and "
        f"{limits.MAX_COEFFICIENTS:,} regressors"
    ) in page("README.md")


def keys_of(kind):
    """The names of a dataclass's fields, and of those within it."""
    if not dataclasses.is_dataclass(kind):
        return {key for inner in typing.get_args(kind) for key in keys_of(inner)}
    if kind.__name__ == "Prior":  # Its keys are the settings of --prior, which dp.md lists.
        return set()
    fields = dataclasses.fields(kind)
    return {key for field in fields for key in (field.name, *keys_of(field.type))}


def test_every_key_of_a_model_file_is_documented():
    keys = keys_of(cwmglm_cli.Fit) | keys_of(cwmglm_cli.DPFit) | set(FAMILIES)
    assert not keys - quoted_words("docs/model-files.md")
    assert ", ".join(COVARIANCE_MODELS) in " ".join(page("docs/model-files.md").split())


def test_every_function_is_documented():
    functions = {name for name in cwmglm_cli.__all__ if name.islower()}
    assert functions <= set(re.findall(r"cwm\.(\w+)\(", page("docs/python.md")))


def test_the_changelog_has_this_version():
    assert f"## {cwmglm_cli.__version__}\n" in page("CHANGELOG.md")

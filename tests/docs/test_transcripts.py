"""A page's `sh` and `python` blocks run in order. A `text` block is an excerpt of their output."""

import pytest

from tests.docs.pages import blocks, first_absent_line, page

STUDIES = ("tutorial", "finite-mixtures", "latent-classes", "trajectories", "missing-values")
PAGES = (*STUDIES, "after-a-fit", "responses", "python", "model-files", "local-maxima")
PAGES += ("from-stata", "from-r", "from-traj", "from-lcmm")
INSTALLATION = ["python3 -m venv .venv", ". .venv/bin/activate"]


def assert_shown(excerpt, output):
    absent = first_absent_line(excerpt, output)
    assert absent is None, f"The page shows\n{absent}\nbut the output is\n{output}"


def assert_warnings_are_shown(output, name):
    warnings = [line for line in output.splitlines() if line.startswith("Warning:")]
    assert not [line for line in warnings if line not in page(f"docs/{name}.md")]


def readme_commands():
    return [code.strip().split(" && ") for kind, code in blocks("README.md") if kind == "sh"]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_runs_and_prints_what_it_shows(name, shell, capsys):
    output, namespace, excerpts = "", {}, 0
    for language, content in blocks(f"docs/{name}.md"):
        if language == "sh":
            output += (printed := shell(f"exec 2>&1\n{content}"))
            if name in STUDIES:
                assert_warnings_are_shown(printed, name)
        elif language == "python":
            exec(content, namespace)
            output += capsys.readouterr().out
        else:
            assert language == "text"
            assert_shown(content, output)
            output, excerpts = "", excerpts + 1
    assert excerpts


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_can_be_pasted_into_cmd_or_powershell(name):
    scripts = [code for kind, code in blocks(f"docs/{name}.md") if kind == "sh"]
    for line in "".join(scripts).splitlines():
        assert line.startswith("cwmglm ")
        assert not set(line) & set("\\'$%`<>|&")


def test_the_readme_installs_and_prints_what_it_shows(shell):
    *installation, fit = readme_commands()[0]
    assert installation == [*INSTALLATION, "pip install ."]
    assert_shown(next(text for kind, text in blocks("README.md") if kind == "text"), shell(fit))


def test_ci_calls_the_test_command_of_the_readme():
    *installation, tests = readme_commands()[1]
    assert installation == [*INSTALLATION, 'pip install ".[test]"']
    assert tests.startswith("pytest")
    assert tests in page(".ci/run").splitlines()


@pytest.mark.parametrize(
    ("excerpt", "agrees"),
    [
        ("BIC 13566.58\n...\n────\nage  0.01919 488", True),
        ("BIC 13567.58", False),
        ("age 0.01958 488", False),
        ("age -0.01918 488", False),
        ("age 0.01918 489", False),
        ("AIC 13566.575", False),
        ("age 0.01918 488\nBIC 13566.575", False),
    ],
)
def test_only_a_true_excerpt_agrees(excerpt, agrees):
    output = "BIC   13566.575\nEntropy 0.894\nage 0.01918  488\n"
    assert (first_absent_line(excerpt, output) is None) == agrees

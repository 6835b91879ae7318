"""The manual's examples work, and its pages can be found. `make docs` checks the anchors."""

import ast
import inspect
import re
import shlex
import tomllib
from functools import reduce
from pathlib import Path

import doc_examples
import pytest
import yaml
from typer.main import get_command

import featrace
from featrace.cli import app
from featrace.jobs.sweep.spec import read_spec

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
CLI = get_command(app)

PYTHON = re.compile(r"(?:<!-- (not run|given): ([^\n]*) -->\n)?```python\n(.*?)```", re.DOTALL)
SHELL = re.compile(r"```(?:sh|bash|console)\n(.*?)```", re.DOTALL)
COMMAND = re.compile(r"(?m)^ *(?:\$ )?(?:\.venv[/\\]\w+[/\\])?featrace (.*)")


def text(page):
    return page.read_text("utf-8")


def on_pages(find):
    """Runs a test on each page where `find` finds something in the text."""
    cases = [
        pytest.param(found, id=page.relative_to(ROOT).as_posix())
        for page in PAGES
        if (found := find(text(page)))
    ]
    return pytest.mark.parametrize("found", cases)


def shell_examples(page_text):
    indented = re.findall(r"(?m)^ {4}\S.*", re.sub(r"(?s)```.*?```", "", page_text))
    lines = "\n".join([*SHELL.findall(page_text), *indented])
    return COMMAND.findall(lines.replace("\\\n", " "))


def find_command(words):
    command = CLI
    while words and words[0] in getattr(command, "commands", {}):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def parse(line):
    """Raises what the CLI would for an unknown command or flag, or a missing or mistyped value."""
    words = shlex.split(line, comments=True)
    end = next((i for i, word in enumerate(words) if word in ("|", ">", "&&", "||")), len(words))
    command, arguments = find_command(words[:end])
    if arguments not in (["--help"], ["--version"]):
        assert not hasattr(command, "commands"), f"No such command: featrace {line}"
        command.make_context("featrace", arguments)


@on_pages(lambda page: [block for block in PYTHON.findall(page) if block[0] != "not run"])
def test_python_examples_run(found, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "example"}
    for number, (_, given, code) in enumerate(found, start=1):
        if given:
            scope |= getattr(doc_examples, given)()
        exec(compile(code, f"example {number}", "exec"), scope)


@on_pages(lambda page: [code for mark, _, code in PYTHON.findall(page) if mark == "not run"])
def test_examples_that_cannot_run_here_fit_the_signatures(found):
    calls = [n for code in found for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Call)]
    for call in calls:
        if re.fullmatch(r"(featrace|augment)(\.\w+)+", name := ast.unparse(call.func)):
            function = reduce(getattr, name.removeprefix("featrace.").split("."), featrace)
            inspect.signature(function).bind(*call.args, **{k.arg: k for k in call.keywords})


@on_pages(shell_examples)
def test_shell_examples_parse(found):
    for line in found:
        parse(line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("audits photos", "No such command"),
        ("simulate multi-view", "No such command"),
        ("audit photos --scan", "No such option"),
        ("simulate multiview --eta fast", "valid (float|number)"),
        ("forecast table.csv", "target"),
    ],
)
def test_a_wrong_shell_example_would_fail(line, cause):
    (example,) = shell_examples(f"```sh\n$ featrace {line}  # a comment\n```")
    with pytest.raises(Exception, match=cause):
        parse(example)


@on_pages(lambda page: re.findall(r"`featrace ([a-z][^`]* --[^`]*)`", page))
def test_commands_within_sentences_have_real_flags(found):
    for line in found:
        command, words = find_command(line.split())
        known = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, line


@on_pages(lambda page: re.findall(r"```toml\n(job = .*?)```", page, re.DOTALL))
def test_sweep_specs_are_valid(found):
    for spec in found:
        read_spec(tomllib.loads(spec))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def leaves(entry):
    if isinstance(entry, str):
        return [entry]
    entries = entry.values() if isinstance(entry, dict) else entry
    return [leaf for inner in entries for leaf in leaves(inner)]


def test_every_page_is_in_the_navigation_once():
    pages = [page.relative_to(DOCS).as_posix() for page in PAGES[1:]]
    navigation = yaml.safe_load(text(ROOT / "mkdocs.yml"))["nav"]
    assert sorted(leaves(navigation)) == sorted([*pages, "CHANGELOG.md", "README.md"])


def test_every_public_module_is_in_the_api_reference():
    reference = "".join(map(text, (DOCS / "api").glob("*.md")))
    listed = set(re.findall(r"(?m)^::: featrace\.(\w+)$", reference))
    assert listed == {*featrace._MODULES, "huggingface", "lightning"}

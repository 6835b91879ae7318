"""A finding's title, counts, examples and action are about the same classes and numbers."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scenes import scenes
from ties import tied_embeddings

import featrace
from featrace import plant
from featrace.issues.words import percent
from featrace.reporting.render import render_html

NAMES = np.array(["ant", "bee", "cat", "dog", "elk", "fox"])
NUMBER = r"(\d[\d,]*)"


def marked_images():
    """A mark on three classes of four, with repeats, a leak and a duplicate under two labels."""
    pixels, labels = scenes([60, 60, 60, 150], size=24)
    chosen = (labels < 3) & (np.random.default_rng(0).random(len(labels)) < 0.85)
    pixels = plant.inject(pixels, "patch", chosen)
    pixels[200:260], pixels[100] = np.repeat(pixels[260:290], 2, axis=0), pixels[0]
    fresh = scenes([10] * 4, size=24, seed=1)
    test = np.r_[fresh[0], pixels[1:59]], NAMES[np.r_[fresh[1], labels[1:59]]]
    return featrace.audit(pixels, NAMES[labels], test=test, scan_only=True)


def correlated(sizes):
    features, labels, _ = tied_embeddings(sizes, [0.05], subject=3)
    return featrace.audit(labels=NAMES[labels], embeddings=features, remedies=["rebalance"])


def mislabelled():
    generator, truth = np.random.default_rng(0), np.arange(300) % 3
    features = generator.normal(size=(300, 12)) + 7 * np.eye(12)[truth]
    features[:3] += 25 * generator.normal(size=(3, 12))
    labels = (truth + (np.arange(300) >= 288)) % 3
    return featrace.audit(labels=NAMES[labels], embeddings=features, scan_only=True)


def stamped_texts():
    generator, labels = np.random.default_rng(0), np.arange(400) % 2
    texts = [" ".join(f"w{n}" for n in generator.integers(300, size=14)) for _ in labels]
    stamped = generator.random(400) < np.array([0.02, 0.8])[labels]
    texts = np.where(stamped, np.char.add("CITY (Wire) - ", texts), texts)
    table = pd.DataFrame({"text": texts, "label": NAMES[labels]})
    return featrace.audit(table, text_column="text", scan_only=True)


def leaky_table():
    generator, labels = np.random.default_rng(0), np.arange(300) % 2
    table = pd.DataFrame(
        generator.normal(size=(300, 3)) + 2 * labels[:, None] * [1, 0, 0], columns=[*"xyz"]
    )
    table["boat, or raft"] = np.where(labels, generator.integers(9, size=300), np.nan)
    return featrace.audit(table.assign(label=NAMES[labels]), label_column="label")


AUDITS = {
    "images": (marked_images, {"shortcut", "leak", "duplicates"}),
    "content": (lambda: correlated([500, 500]), {"shortcut"}),
    "five classes": (lambda: correlated([300, 300, 300, 100, 100]), {"shortcut"}),
    "labels": (mislabelled, {"labels", "outliers"}),
    "texts": (stamped_texts, {"shortcut"}),
    "table": (leaky_table, {"leak"}),
}


@cache
def audited(name):
    run = AUDITS[name][0]()
    assert AUDITS[name][1] <= {finding["kind"] for finding in run["findings"]}
    return run, html.unescape(render_html(run))


def classes_in(text, run):
    return set(re.findall("“(.*?)”", text)) & set(run["classes"])


def numbers(pattern, text):
    found = re.search(pattern.replace("N", NUMBER), text)
    return found and [int(own.replace(",", "")) for own in found.groups()]


def part_of(page, finding):
    return page.partition(f'id="finding-{finding["id"]}"')[2].partition("</section>")[0]


@pytest.mark.parametrize("name", AUDITS)
def test_the_examples_are_of_the_classes_that_the_words_name(name):
    run = audited(name)[0]
    labels = run.tables["browser"]["label"].to_numpy()
    for finding in run["findings"]:
        shown = run.tables["galleries"].query("section == @finding['id']")
        members = run.tables["finding_samples"].query("finding == @finding['id']")["row"]
        rows = np.r_[shown["row"], shown["partner"][shown["partner"] >= 0]]
        assert classes_in(finding["title"] + finding["action"], run) <= set(labels[rows])
        assert len(members) == finding["n_samples"] and np.isin(rows, members).any()
        assert " may " not in finding["title"] or finding["certainty"] != "confirmed"
        for title, own in shown.groupby("title")["row"]:
            if named := classes_in(title.partition(", but like")[0], run):
                assert set(labels[own]) <= named, title
            if title.endswith(("with it", "without it")):
                assert (own.isin(members) == title.endswith("with it")).all(), title


@pytest.mark.parametrize("name", AUDITS)
def test_the_words_the_tables_and_the_page_count_the_same(name):
    run, page = audited(name)
    samples = run.tables["browser"]
    for finding in run["findings"]:
        title, details, part = finding["title"], finding["evidence"], part_of(page, finding)
        members = samples.iloc[
            run.tables["finding_samples"].query("finding == @finding['id']")["row"]
        ]
        pairs = run.tables["pairs"].query("finding == @finding['id']")
        (reviewed,) = numbers("Review N", part)
        assert reviewed == (len(pairs) or len(members))
        for stated in (
            numbers(r"^N [a-z]", title),
            numbers(r"N of \S+ \w+ \S+ are counter", details),
        ):
            assert stated in (None, [reviewed])
        if split := numbers(r"Exact duplicates: N\. near-duplicates: N", details.replace("N", "n")):
            assert split == [pairs["exact"].sum(), (~pairs["exact"]).sum()]
        if "against" in title and "Found: " in details:
            check_the_shares(finding, members, samples[samples["split"] != "test"], run)
        for effect in re.findall(r"\d+ points? \(.*?\)", finding["cost"]):
            assert effect in part.partition("What was measured")[2]


def check_the_shares(finding, members, known, run):
    """As in: 80% of “ant” and “bee” have it, against 2% of “cat”."""
    ours, _, theirs = finding["title"].partition(", against ")
    named = list(classes_in(ours, run))
    inside = [table["label"].isin(named) for table in (members, known)]
    assert ours.lower().startswith(percent(inside[0].sum() / inside[1].sum()))
    assert theirs.startswith(percent((~inside[0]).sum() / (~inside[1]).sum()))
    counts = re.findall(
        rf"(\S+) of (“\w+”|the other classes) \({NUMBER} of {NUMBER}\)", finding["evidence"]
    )
    assert sum(int(count) for _, _, count, _ in counts) == len(members)
    for share, name, count, size in counts:
        assert percent(int(count) / int(size)).endswith(share)
        if name.startswith("“"):
            assert [(own["label"] == name[1:-1]).sum() for own in (members, known)] == [
                int(count),
                int(size),
            ]


def test_a_failed_gate_does_not_look_like_a_passed_one():
    run, gate = audited("texts")[0], {"fail_on": "low", "failed": [], "incomplete": []}
    for passed, tone in ((True, "passed"), (False, "failed")):
        judged = featrace.Run(run.summary | {"gate": gate | {"passed": passed}}, run.tables)
        assert f'<p class="gate {tone}">The gate {tone}' in render_html(judged)


def test_the_browser_names_splits_as_the_predictions_do():
    run = audited("content")[0]
    both = run.tables["predictions"].merge(run.tables["browser"], on="file")
    assert len(both) and (both["split_x"] == both["split_y"]).all()
    assert both["confidence"].notna().all()


def test_the_page_uses_the_fields_words_and_the_settings_that_ran():
    run, page = audited("content")
    text = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    assert "exceptions" in " ".join(run.tables["weights"]["group"].unique())
    assert "ant: counter-examples" in text
    prose, _, settings = text.partition("Settings and versions")
    assert not re.findall(r"\b(?:exceptions|cues?|carriers?|remed(?:y|ies)|tied)\b", prose)
    assert "probe" in settings and not {"None", "small"} & set(settings.split())


def test_the_code_for_a_table_drops_its_leaking_columns():
    run, page = audited("table")
    code = re.findall("<pre><code>(.*?)</code>", page, re.DOTALL)[-1]
    scope = {"table": pd.DataFrame(columns=["x", "boat, or raft"])}
    exec(code, scope)
    assert run["recommended"] == "drop_columns" and list(scope["table"]) == ["x"]


def test_the_code_for_a_mitigation_runs_in_any_folder(tmp_path, monkeypatch):
    run = audited("content")[0]
    monkeypatch.chdir(tmp_path)
    page = (featrace.report(run, out="it's a run").path / "report.html").read_text("utf-8")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    scope = {"files": run.tables["manifest"]["file"], "dataset": range(1000)}
    exec(html.unescape(re.findall("<pre><code>(.*?)</code>", page, re.DOTALL)[-1]), scope)
    assert scope["sampler"].weights.max() > 3 and "Group reweighting" in page

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import featrace
from featrace import augment
from featrace.errors import InputError
from featrace.evaluate.cross_fitting import CrossedProbes
from featrace.modalities.text.balancing import overlap_weights
from featrace.modalities.text.checks import word_shift
from featrace.modalities.text.duplicates import near_texts
from featrace.modalities.text.language import foreign_languages
from featrace.modalities.text.masking import Words, phrase_pattern
from featrace.models.text_encoder import TextEncoder

WORDS = ["".join(own) for own in itertools.product("bdgkmpst", "aeiou", "lnrsx")]
EXTRA = ["wire", "(", ")", "#", "tag", "nobody", "flip"]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """The folder of a random BERT with no position, so that it acts as a bag of words."""
    folder = tmp_path_factory.mktemp("encoder")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *EXTRA]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    sizes = {"hidden_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(tokens), intermediate_size=32, max_position_embeddings=40, **sizes
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def corpus(count=600, seed=0, length=14):
    """Each class prefers some words, which is the task."""
    generator, labels = np.random.default_rng(seed), np.arange(count) % 2
    odds = np.ones((2, len(WORDS)))
    odds[0, :10], odds[1, 10:20] = 4, 4
    texts = [" ".join(generator.choice(WORDS, length, p=odds[k] / odds[k].sum())) for k in labels]
    return pd.DataFrame({"text": texts, "label": np.array(["fake", "true"])[labels]})


def stamped(table, stamp, share=0.8):
    chosen = (table["label"] == "true") & (np.random.default_rng(1).random(len(table)) < share)
    return table.assign(text=np.where(chosen, f"{stamp} " + table["text"], table["text"]))


def scanned(table, **options):
    return featrace.audit(table, **{"text_column": "text", "scan_only": True} | options)


def test_words_that_predict_the_class_are_not_accused(encoder):
    run = featrace.audit(corpus(), text_column="text", backbone=encoder)
    assert run["modality"] == "text" and run["validation_accuracy"] > 0.65
    assert not [own for own in run["findings"] if own["kind"] != "labels"]


def test_boilerplate_is_named_costed_and_mitigated(encoder, tmp_path, open_report):
    table, options = stamped(corpus(), "(Wire)"), {"text_column": "text", "backbone": encoder}
    run = featrace.audit(table, test=corpus(1000, 2), out=tmp_path / "run", **options)
    finding, cue = run["findings"][0], run["cues"][0]
    assert (finding["kind"], finding["severity"]) == ("shortcut", "high")
    assert "“(Wire)”" in finding["title"] and cue["used"] == "yes" and cue["learned_at"]
    on_test = {own["name"]: own["test_accuracy"] for own in run["remedies"]}
    assert on_test[run["recommended"]] > on_test["none"] + 0.05
    assert "<mark>(Wire)</mark>" in (tmp_path / "run/report.html").read_text()
    assert "augment.for_text" in open_report(tmp_path / "run/report.html")
    assert augment.for_text(tmp_path / "run", "mask_words")("(wire) bal bel") == "bal bel"
    shuffle = augment.for_text(run, "shuffle_words", seed=0)
    assert np.mean(["(Wire)" in shuffle("bal") for _ in range(500)]) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(
    ("stamp", "length", "words"),
    [
        ("https://example.org/a", 14, "links"),
        ("<br/>", 14, "HTML tags"),
        ("#tag", 14, "“#tag”"),
        ("Subject:", 14, "“Subject:”"),
        ("Sent from my phone", 60, "“Sent from my phone”"),
        # In a short text, an opening phrase is its meaning.
        ("how many", 14, None),
    ],
)
def test_form_is_found_and_an_opening_word_is_not(stamp, length, words):
    findings = scanned(stamped(corpus(length=length), stamp, 0.5))["findings"]
    assert [words in own["title"] for own in findings] == [True] * bool(words)


@pytest.mark.parametrize("changes", [True, False])
def test_a_word_whose_link_changes_between_splits_is_a_shift(changes):
    train, test = stamped(corpus(), "flip", 0.4), corpus(seed=1)
    if changes:
        test["label"] = test["label"].map({"true": "fake", "fake": "true"})
    test = stamped(test, "flip", 0.4).assign(label=corpus()["label"])
    titles = [own["title"] for own in scanned(train, test=test)["findings"]]
    assert ["“flip”" in title for title in titles] == [True] * changes


def test_weights_undo_a_link_that_the_test_split_breaks(encoder):
    def flipped(table, odds):
        has = np.random.default_rng(2).random(len(table)) < table["label"].map(odds)
        return table.assign(text=np.where(has, "flip flip " + table["text"], table["text"]))

    train = flipped(corpus(800), {"true": 0.7, "fake": 0.1})
    test = flipped(corpus(600, 1), {"true": 0.3, "fake": 0.7})
    run = featrace.audit(train, test=test, text_column="text", backbone=encoder)
    finding = next(own for own in run["findings"] if "“flip”" in own["title"])
    assert finding["step"] == "rebalance" and finding["accuracy_cost"] > 0.1
    weights = run.tables["word_weights"].set_index("file")["weight"]
    weights = weights[[f"#{row}" for row in train.index]].to_numpy()
    with_word = np.bincount(train["label"] == "true", weights * train["text"].str.contains("flip"))
    assert with_word[0] == pytest.approx(with_word[1], rel=0.01)


def test_no_test_label_chooses_the_words_that_score_its_own_row(encoder, monkeypatch):
    searched, scored = [], []
    changed, logits = word_shift._changed, CrossedProbes.logits

    def search(counts, labels, sides, tests):
        searched.append(set(sides[1]))
        return changed(counts, labels, sides, tests)

    def answer(model, rows, inputs=None):
        if len(searched) > 1 and rows.min() >= 400:
            scored.append((set(rows), searched[-1]))
        return logits(model, rows, inputs)

    monkeypatch.setattr(word_shift, "_changed", search)
    monkeypatch.setattr(CrossedProbes, "logits", answer)
    test = stamped(corpus(400, 1), "flip").assign(label=["true", "fake"] * 200)
    featrace.audit(stamped(corpus(400), "flip"), test=test, text_column="text", backbone=encoder)
    assert [(len(rows), len(rows & seen)) for rows, seen in scored] == [(200, 0)] * 2


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_overlap_weights_make_each_word_as_common_in_both_classes(seed):
    generator = np.random.default_rng(seed)
    labels = (generator.random(600) < 0.3).astype(int)
    has = generator.random((600, 4)) < generator.uniform(0.1, 0.7, (2, 4))[labels]
    weights = overlap_weights(sparse.csr_array(has), labels)
    first, second = (np.average(has, 0, weights * (labels == label)) for label in (0, 1))
    assert first == pytest.approx(second, abs=0.005)


@pytest.mark.parametrize("both_tell", [False, True])
def test_one_field_of_a_pair_is_a_finding_unless_both_tell(both_tell):
    table, other = stamped(corpus(), "nobody", 0.5), corpus(seed=1)["text"]
    table["premise"] = other if both_tell else other.sample(frac=1, random_state=0).to_numpy()
    run = scanned(table.rename(columns={"text": "claim"}), text_column=["premise", "claim"])
    said = [(own["title"][:13], "“nobody”" in own["evidence"]) for own in run["findings"]]
    assert said == [("“claim” alone", True)] * (not both_tell)
    assert {"claim alone", "premise alone"} < {own["name"] for own in run["baselines"]}


def test_near_duplicates_agree_with_comparing_every_pair():
    texts = corpus(80, length=40)["text"].tolist()
    texts += [text.upper().replace(" ", ", ") for text in texts[:10]]
    texts += [text.replace(text.split()[5], "flip", 1) for text in texts[10:20]]
    found = near_texts(pd.DataFrame({"text": texts}), np.arange(100)).links
    bags = [set(itertools.pairwise(text.lower().replace(",", "").split())) for text in texts]
    pairs = itertools.combinations(range(100), 2)
    naive = {(b, a) for a, b in pairs if len(bags[a] & bags[b]) > 0.7 * len(bags[a] | bags[b])}
    assert set(zip(found.first, found.second, strict=True)) == naive and len(naive) == 20


def test_edited_twins_are_no_wrong_labels(encoder):
    originals = corpus(150, length=32).assign(label="true")
    edited = originals.assign(label="fake", text="flip " + originals["text"])
    run = featrace.audit(pd.concat([originals, edited]), text_column="text", backbone=encoder)
    assert any("with and without an edit" in own["title"] for own in run["findings"])
    assert all(own["step"] != "relabel" for own in run["findings"])


def test_batches_give_the_embeddings_of_single_texts(encoder):
    texts = [" ".join(WORDS[:count]) for count in (0, 30, 3, 90, 11)]
    model = transformers.AutoModel.from_pretrained(encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    for text, found in zip(texts, TextEncoder(encoder, "cpu").embed(texts), strict=True):
        tokens = tokenizer(text, truncation=True, max_length=40, return_tensors="pt")
        mean = model(**tokens).last_hidden_state[0].mean(dim=0).detach()
        assert found == pytest.approx((mean / mean.norm()).numpy(), abs=1e-5)


def test_long_and_foreign_texts_are_told_of(encoder):
    table = corpus(60, length=50)
    assert any("cuts 60 texts" in note for note in scanned(table, backbone=encoder)["notes"])
    table["text"] = table["text"].str.replace("a", "ж").str.replace("e", "щ")
    assert any("seems not to know" in note for note in scanned(table, backbone=encoder)["notes"])


ENGLISH = [
    "Histopathology showed invasive ductal adenocarcinoma with lymphovascular invasion.",
    "kubectl rollout hangs after upgrading istio sidecar on minikube",
    "nah bruh idk wat ur talkin abt smh",
    "@maria #vamos https://example.org/el-pedido great game",
]
FOREIGN = {
    "de": "Die Lieferung kam zwei Tage zu spät und der Karton war beschädigt.",
    "vi": "Hàng giao trễ hai ngày và hộp bị móp.",
    "es": "El pedido llegó con dos días de retraso y la caja estaba rota.",
    "zh": "客服一直不回复我的消息",
}


def test_jargon_and_slang_are_english_and_other_languages_are_named():
    assert foreign_languages([*ENGLISH, "", "42", *FOREIGN.values()]) == dict.fromkeys(FOREIGN, 1)


@pytest.mark.parametrize(("count", "complete"), [(0, True), (10, True), (40, False)])
def test_the_default_encoder_is_given_up_only_if_most_texts_are_foreign(
    count, complete, encoder, monkeypatch
):
    monkeypatch.setattr("featrace.modalities.text.modality.DEFAULT_TEXT_ENCODER", encoder)
    monkeypatch.setattr("featrace.modalities.text.modality.lacks_the_script", lambda *_: False)
    table = corpus(60, length=1)
    table["text"] = np.where(table.index < count, FOREIGN["de"], ENGLISH[0]) + " " + table["text"]
    run = featrace.audit(table, text_column="text")
    assert (run["backbone"] is not None) == complete
    assert any("are not in English (de)" in note for note in run["notes"]) == bool(count)


def test_a_footer_that_the_encoder_never_reaches_is_not_called_harmless(encoder):
    table = corpus(300, length=60)
    table.loc[table["label"] == "true", "text"] += " (Wire)"
    finding = featrace.audit(table, text_column="text", backbone=encoder)["findings"][0]
    assert finding["severity"] == "high" and "beyond the part" in finding["cost"]


def test_without_the_default_encoder_the_audit_is_incomplete(monkeypatch):
    def unavailable(name, device):
        raise featrace.models.hub.Unavailable("No network.")

    monkeypatch.setattr("featrace.modalities.text.modality.TextEncoder", unavailable)
    run = featrace.audit(corpus(200), text_column="text", fail_on="high")
    assert not run["gate"]["passed"] and "content" in run["gate"]["incomplete"]
    assert run["validation_accuracy"] > 0.65
    assert not any("Error" in own["reason"] for own in run["checks"])


@given(st.text(), st.text(min_size=1).filter(str.split))
def test_a_masked_phrase_is_taken_literally(text, phrase):
    words = Words(phrase_pattern([phrase]))
    assert words.masked(phrase) == "" and len(words.masked(text)) <= len(text)


def test_files_tables_and_encodings_give_the_same_findings(tmp_path):
    table = stamped(corpus(200), "(Wiré)")
    table.loc[:1, "text"] = ["NA", ""]
    for row, (text, label) in enumerate(table.to_numpy()):
        (tmp_path / "texts" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "texts" / label / f"{row}.txt").write_text(
            text + "\n", ("utf-8", "utf-16")[row % 2]
        )
    table.to_csv(tmp_path / "a.csv", sep=";", index=False, encoding="cp1252")
    table.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    table.to_parquet(tmp_path / "a.parquet")
    runs = [scanned(own) for own in (table, *sorted(tmp_path.glob("a.*")))]
    runs.append(featrace.audit(tmp_path / "texts", scan_only=True))
    titles = [[own["title"] for own in run["findings"]] for run in runs]
    assert (
        titles == titles[:1] * 5 and "“(Wiré)”" in titles[0][0] and "1 text is empty" in titles[0]
    )


def test_a_hugging_face_dataset_keeps_its_splits_and_class_names():
    datasets = pytest.importorskip("datasets")
    parts = {
        name: datasets.Dataset.from_pandas(corpus(60, len(name))) for name in ("train", "test")
    }
    run = scanned(datasets.DatasetDict(parts).class_encode_column("label"))
    assert (run["classes"], run["n_test"]) == (["fake", "true"], 60)


def test_a_text_cannot_write_into_the_page(tmp_path, open_report):
    attack = "</script><script>alert(1)</script>"
    scanned(stamped(corpus(200), f"=1+1 {attack}"), out=tmp_path / "run")
    assert attack not in (tmp_path / "run/report.html").read_text()
    assert "alert(1)" in open_report(tmp_path / "run/report.html")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"text_column": "txet"}, "no column 'txet'"),
        ({"text_column": ["text", "a", "b"]}, "one column, or two"),
        ({"text_column": "blank"}, "'blank' is empty"),
        ({"text_column": "text", "epochs": 3, "scan_only": False}, "needs images"),
    ],
)
def test_bad_input_names_the_cause(options, words):
    with pytest.raises(InputError, match=words):
        scanned(corpus(60).assign(blank=""), **options)

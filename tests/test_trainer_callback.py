"""The callback under the real Hugging Face Trainer, on a small BERT."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from featrace import InputError, Run, with_ids
from featrace.huggingface import TrackerCallback
from featrace.training.models import seeded

pytest.importorskip("accelerate")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "bad", "good", "the", "film", "was"]
TOKENIZER = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)})
WRONG = [3, 20, 41]


def reviews(count, wrong=()):
    """Unpadded, and with columns that the model does not take."""
    rng = np.random.default_rng(count)
    items = []
    for i in range(count):
        text = " ".join([WORDS[5 + i % 2], *rng.choice(WORDS[7:], rng.integers(1, 5))])
        items.append({**TOKENIZER(text), "label": (i + (i in wrong)) % 2, "text": text})
    return items


TRAIN, HELD_OUT = reviews(64, WRONG), reviews(40)


def trainer_for(folder, callbacks, dataset=None, config=None, **options):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    labels = config or {"id2label": {0: "negative", 1: "positive"}}
    config = transformers.BertConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes, **labels)
    with seeded(0):
        model = transformers.BertForSequenceClassification(config)
    settings = {
        "num_train_epochs": 2,
        "per_device_train_batch_size": 16,
        "learning_rate": 0.02,
        "save_strategy": "no",
        "report_to": [],
        "disable_tqdm": True,
        "use_cpu": True,
    }
    return transformers.Trainer(
        model,
        transformers.TrainingArguments(str(folder), **settings | options),
        train_dataset=with_ids(TRAIN) if dataset is None else dataset,
        eval_dataset=HELD_OUT,
        processing_class=TOKENIZER,
        callbacks=callbacks,
    )


def first_word(inputs, generator):
    tokens = inputs["input_ids"]
    tokens[:, 1] = tokens[torch.randperm(len(tokens), generator=generator), 1]
    return inputs


def test_it_finds_wrong_labels_and_leaves_the_weights_as_they_would_be(tmp_path):
    options = {"num_train_epochs": 8, "eval_strategy": "epoch", "label_smoothing_factor": 0.05}
    plain = trainer_for(tmp_path, [], TRAIN, **options)
    plain.train()
    callback = TrackerCallback(
        tmp_path / "run", probe=HELD_OUT, cues={"first word": first_word}, tensorboard=False
    )
    tracked = trainer_for(tmp_path, [callback], **options)
    tracked.train()
    torch.testing.assert_close(tracked.model.state_dict(), plain.model.state_dict(), atol=0, rtol=0)
    assert not tracked.model._forward_hooks and not tracked.model._forward_pre_hooks

    run = Run.load(tmp_path / "run")
    assert (run["epochs"], run["steps"], run["n_samples"]) == (8, 32, 64)
    assert sorted(run.tables["suspects"]["id"]) == WRONG
    assert run.tables["samples"]["label"][:2].tolist() == ["negative", "positive"]
    assert run["features"][0]["reliance"] > 0.3
    logits, labels, _ = tracked.predict(HELD_OUT)
    assert run["R"] == pytest.approx(np.mean(np.diff(logits)[:, 0] * (2 * labels - 1)), abs=1e-5)


def test_each_id_gets_its_own_logits_under_accumulation(tmp_path):
    names = [f"review {i:02}" for i in range(64)]
    callback = TrackerCallback()
    frozen = {"learning_rate": 0, "gradient_accumulation_steps": 3}
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "initializer_range": 1.0}
    trainer = trainer_for(tmp_path, [callback], with_ids(TRAIN, names), still, **frozen)
    trainer.train()
    logits, labels, _ = trainer.predict(TRAIN)
    samples = callback.tracker.samples()
    assert samples.index.tolist() == names and set(samples["seen"]) == {2}
    np.testing.assert_allclose(
        samples["margin"], np.diff(logits)[:, 0] * (2 * labels - 1), atol=1e-4
    )


@pytest.mark.parametrize(
    ("saving", "step"), [({"save_steps": 2}, 2), ({"save_steps": 2}, 4), ({}, 4)]
)
def test_a_resumed_training_has_the_record_of_an_unbroken_one(tmp_path, saving, step):
    saving |= {"save_strategy": "steps" if "save_steps" in saving else "epoch"}
    runs = []
    for checkpoint in (None, str(tmp_path / f"checkpoint-{step}")):
        callback = TrackerCallback(tmp_path / "run", tensorboard=False)
        trainer_for(tmp_path, [callback], **saving).train(checkpoint)
        runs.append(Run.load(tmp_path / "run"))
    for name in ("samples", "curve"):
        pd.testing.assert_frame_equal(runs[0].tables[name], runs[1].tables[name])
    with pytest.raises(InputError, match="already holds a run"):
        trainer_for(tmp_path, [TrackerCallback(tmp_path / "run")]).train()


def test_hugging_face_datasets_give_the_record_of_lists(tmp_path):
    datasets, runs = pytest.importorskip("datasets"), []
    for form in (list, datasets.Dataset.from_list):
        callback = TrackerCallback(probe=form(HELD_OUT))
        trainer_for(tmp_path, [callback], with_ids(form(TRAIN)), num_train_epochs=1).train()
        runs.append(callback.tracker.run())
    for name in ("samples", "curve"):
        pd.testing.assert_frame_equal(runs[0].tables[name], runs[1].tables[name])


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(InputError, match=r"with_ids\(dataset\)"):
        trainer_for(tmp_path, [TrackerCallback()], TRAIN).train()
    with pytest.raises(InputError, match="regression"):
        trainer_for(tmp_path, [TrackerCallback()], config={"num_labels": 1}).train()
    with pytest.raises(TypeError, match="probes"):
        TrackerCallback(probes=HELD_OUT)

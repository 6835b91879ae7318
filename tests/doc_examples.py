"""What the manual's examples take for granted, such as the reader's model.

`<!-- given: NAME -->` before an example adds the names that the function NAME returns.
"""

import pytest
import torch
from torch import nn


def hugging_face_classifier():
    import transformers

    pytest.importorskip("accelerate")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "bad", "good"]
    tokenizer = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    samples = [{**tokenizer(words[5 + i % 2]), "label": i % 2} for i in range(16)]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    return {
        "transformers": transformers,
        "model": transformers.BertForSequenceClassification(config),
        "arguments": transformers.TrainingArguments("out", report_to=[], use_cpu=True),
        "tokenizer": tokenizer,
        "train_set": samples,
        "held_out": samples,
    }


def lightning_module():
    lightning = pytest.importorskip("lightning")

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(8, 2)

        def training_step(self, batch):
            logits = self.layer(batch[1])
            return {"loss": nn.functional.cross_entropy(logits, batch[2]), "logits": logits}

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    return {"lightning": lightning, "module": Classifier()}


def pickled_model():
    torch.save(nn.Linear(2, 2), "model.pt")
    return {"torch": torch}

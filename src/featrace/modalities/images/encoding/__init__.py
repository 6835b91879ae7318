"""Images through a pretrained model: embeddings, subject masks and likeness to words."""

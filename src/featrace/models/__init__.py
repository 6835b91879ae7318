"""Pretrained models: finding them, and caching what they compute."""

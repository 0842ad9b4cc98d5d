"""Pictures and words to vectors with frozen pretrained networks, and zero-shot classification."""

"""The crack starter: a shipped network that outlines cracks with no training by the user."""

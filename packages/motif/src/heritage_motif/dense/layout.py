"""The widths of a region's vector, which surveys store and read without loading a network.

A stored vector is SigLIP's look, then `WIDTH` numbers for the head, then a logit for each label.
"""

PATCH_WIDTH, TOKEN_WIDTH = 256, 96
SURROUNDINGS, SCENE = 32, 16
MEASURES = 20
"""The last numbers for the head, which say nothing of what a region looks like."""
WIDTH = PATCH_WIDTH + TOKEN_WIDTH + 3 * SURROUNDINGS + SCENE + MEASURES

NEVER = -12.0
"""The least logit, which a label has where its taxonomy was not chosen."""

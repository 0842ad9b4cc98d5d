"""Pictures and words to vectors with frozen pretrained networks, and zero-shot classification."""

from heritage_encoders.conformance import check_encoder
from heritage_encoders.custom import ModuleEncoder
from heritage_encoders.frozen import FrozenEncoder
from heritage_encoders.joined import JoinedEncoder
from heritage_encoders.loading import EncoderLoader, load_encoder, recipe_of
from heritage_encoders.networks.dinov2 import Dinov2Encoder
from heritage_encoders.networks.siglip import SiglipEncoder
from heritage_encoders.protocols import (
    CompositeEncoder,
    Encoder,
    HasEncoder,
    PatchEncoder,
    TextImageEncoder,
    Vectors,
    several,
)
from heritage_encoders.zero_shot import ZeroShotClassifier

__version__ = "0.1.0"

__all__ = [
    "CompositeEncoder",
    "Dinov2Encoder",
    "Encoder",
    "EncoderLoader",
    "FrozenEncoder",
    "HasEncoder",
    "JoinedEncoder",
    "ModuleEncoder",
    "PatchEncoder",
    "SiglipEncoder",
    "TextImageEncoder",
    "Vectors",
    "ZeroShotClassifier",
    "check_encoder",
    "load_encoder",
    "recipe_of",
    "several",
]

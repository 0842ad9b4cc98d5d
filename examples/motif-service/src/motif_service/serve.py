"""Serve a motif detector over HTTP."""

import argparse
import logging

import waitress

from heritage_core import HeritageError
from heritage_motif import MotifRecognizer
from motif_service.app import create_app
from motif_service.stand_in import stand_in_model


def main() -> None:
    """Load the model once, and serve it until interrupted."""
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--model", help="a trained model's folder; default: the shipped starters")
    choice.add_argument("--stand-in", action="store_true", help="a toy that downloads nothing")
    parser.add_argument("--listen", default="127.0.0.1:8000", help="default: %(default)s")
    options = parser.parse_args()
    try:
        if options.stand_in:
            model = stand_in_model()
        else:
            model = MotifRecognizer.load(options.model) if options.model else MotifRecognizer()
    except HeritageError as error:
        parser.error(str(error))
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # One photo already keeps every core busy, so more threads would only take more memory.
    waitress.serve(create_app(model), listen=options.listen, threads=2)

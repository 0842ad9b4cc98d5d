"""Survey the ornament in a folder of photos.

For example:
    heritage-survey run photos/ -o survey/ --levels county/dwelling
"""

from collections.abc import Sequence

from heritage_core.runtime.command_line import run_commands
from heritage_survey.cli.ask_command import ask
from heritage_survey.cli.labels_command import labels
from heritage_survey.cli.pipeline_commands import demo, fetch, run
from heritage_survey.cli.survey_commands import export, merge, review, search, teach


def main(argv: Sequence[str] | None = None) -> int:
    """Run heritage-survey with the arguments `argv`, and return its exit status."""
    return run_commands(
        "heritage-survey",
        __doc__,
        [run, demo, ask, review, merge, teach, search, export, labels, fetch],
        argv,
    )

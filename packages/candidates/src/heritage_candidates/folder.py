"""Proposals for a folder of photos, as a COCO file."""

import os
from collections import Counter
from dataclasses import dataclass

from heritage_candidates.proposer import SamProposer
from heritage_core import CocoWriter, PhotoError, load_photos, name_photos
from heritage_core.commands import progress
from heritage_core.errors import working_on
from heritage_core.outputs import check_output_file


@dataclass(frozen=True)
class ProposalRun:
    """`counts` is the number of regions after each step, over all photos."""

    photos: int
    counts: dict[str, int]
    skipped: list[PhotoError]


def propose_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    proposer: SamProposer | None = None,
    *,
    show_progress: bool = False,
) -> ProposalRun:
    """Each image's record in the file has its own `counts`."""
    paths = name_photos(photos)
    check_output_file(output, photos)
    proposer = proposer or SamProposer()
    writer, counts = CocoWriter(), Counter[str]()
    skipped: list[PhotoError] = []
    for photo in load_photos(progress(paths.items(), show=show_progress), skipped.append):
        try:
            with working_on(photo.name):
                proposals = proposer.propose(photo)
        except PhotoError as error:
            skipped.append(error)
            continue
        writer.add_regions(photo, proposals, counts=proposals.counts)
        counts.update(proposals.counts)
    writer.save(output)
    return ProposalRun(len(paths) - len(skipped), dict(counts), skipped)

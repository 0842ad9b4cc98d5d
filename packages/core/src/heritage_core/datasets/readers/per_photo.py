"""What formats with one label file for each photo share."""

from collections import defaultdict
from pathlib import Path
from posixpath import basename, dirname

from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.files.names import clean_name
from heritage_core.files.texts import fold
from heritage_core.photos.folders import photo_name
from heritage_core.photos.formats import unreadable_twins


class PhotoPairs:
    """Pairs each label file with its photo."""

    def __init__(self, builder: DatasetBuilder) -> None:
        self._builder = builder
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        raw = unreadable_twins(builder.photos.values())
        for name, path in builder.photos.items():
            if path not in raw:
                self._by_stem[fold(name.rpartition(".")[0])].append(name)

    def photo_of(self, file: Path, reference: str) -> tuple[str, Path | None]:
        """The name and path of a label `file`'s photo, which the file calls `reference`.

        A photo with the file's stem comes first: renaming a pair of files leaves the old name
        inside, which may now be another photo's.
        """
        builder = self._builder
        near = [file.parent, file.parent.parent / "images", file.parent.parent / "JPEGImages"]
        # Annotations/north/a.xml goes with JPEGImages/north/a.jpg.
        near += [
            above.with_name("JPEGImages") / file.parent.relative_to(above)
            for above in file.parent.parents
            if above.name == "Annotations"
        ]
        twins = [
            name
            for folder in near
            if folder.is_relative_to(builder.root)
            for name in self._by_stem[fold(photo_name(folder / file.stem, builder.root))]
        ]
        written = fold(basename(clean_name(reference)))
        twins = [name for name in twins if fold(basename(name)) == written] or twins
        if twins and dirname(twins[0]) not in map(dirname, twins[1:]):
            return twins[0], builder.photos[twins[0]]
        if twins and not reference:
            raise ValueError(f"it could describe {twins[0]} or {twins[1]}; rename one")
        return builder.locate(reference or file.stem, *near)

    def leave_the_rest_unlabelled(self) -> None:
        """Mark the photos with no label file as unlabelled: nobody has said that they are empty."""
        if rest := self._builder.unlisted():
            self._builder.unlabelled += rest
            self._builder.notes.append(
                f"left out {len(rest)} photos with no label file, such as {rest[0]}"
            )

"""Comparing names of subjects, labels and files as a reader would."""

import unicodedata
from collections import defaultdict
from pathlib import Path


def name_key(name: str) -> str:
    """What two names share if they differ only in case, spacing, a last period or Unicode form.

    macOS stores "ü" as a "u" and an accent, and most other systems as one character.

    >>> name_key("M\\u00fcller  A") == name_key("MU\\u0308LLER a")
    True
    """
    spaced = " ".join(name.split())
    visible = "".join(each for each in spaced if unicodedata.category(each) not in ("Cc", "Cf"))
    folded = unicodedata.normalize("NFKC", visible).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split()).rstrip(".")


class Spellings:
    """Gives each name the spelling in which it was first met, so that `P01` is `p01`."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        return self._first.setdefault(name_key(name), unicodedata.normalize("NFC", name))


class FileFinder:
    """Finds typed paths on a disk that spells them in another case or Unicode form."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def __call__(self, typed: str) -> Path:
        """The one file that is meant. If there is none, or several, the path as it was typed."""
        relative = Path(typed.replace("\\", "/"))
        if (exact := self._folder / relative).exists():
            return exact
        found = self._folder
        for part in relative.parts:
            matches = [found / part] if (found / part).exists() else self._alike(found, part)
            if len(matches) != 1:
                return exact
            found = matches[0]
        return found

    def _alike(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for path in folder.glob("*"):
                self._listings[folder][name_key(path.name)].append(path)
        return self._listings[folder][name_key(name)]

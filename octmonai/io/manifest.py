"""Which images belong together, and whose they are: from a CSV file, or from folders."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from octmonai.errors import InputError, note
from octmonai.io.images.arrays import WITH_VARIABLES, variables
from octmonai.io.names import FileFinder, Spellings, name_key
from octmonai.io.tables import as_text, read_rows

MANIFEST = "manifest.csv"
PARTS = ("train", "validation", "test")


class Case(NamedTuple):
    """One file of B-scans, and its partners."""

    subject: str
    label: str  # empty if there is none
    paths: dict[str, Path]  # by column
    part: str = ""


def read_manifest(path: Path, main: str, optional: Sequence[str] = ()) -> list[Case]:
    """Columns `subject` and `main`, and any of `label`, `part` and `optional`."""
    cases: list[Case] = []
    # `P01` and `p01` as two subjects would put one person on both sides of a split.
    subjects, labels, find = Spellings(), Spellings(), FileFinder(path.parent)
    for line, row in read_rows(path, ("subject", main)):
        if not cases and (unused := set(row) - {"", "subject", "label", "part", main, *optional}):
            known = ", ".join(("label", "part", *optional))
            note(f"{path}: {', '.join(sorted(unused))} is not used. Did you mean {known}?")
        columns = [name for name in (main, *optional) if name in row]
        if empty := [name for name in ("subject", *columns) if not row[name]]:
            raise InputError(
                f"{path}, line {line}: {empty[0]} is empty. Fill it, or delete the line."
            )
        paths = {name: find(row[name]) for name in columns}
        if missing := [file for file in paths.values() if not file.is_file()]:
            raise InputError(
                f"{path}, line {line}: {missing[0]} is no file. "
                "Give paths from the manifest's folder."
            )
        if (part := row.get("part", "").lower()) not in (PARTS if "part" in row else ("",)):
            raise InputError(f"{path}, line {line}: part is {part!r}. Use {', '.join(PARTS)}.")
        subject, label = (row.get(key, "").removeprefix("./") for key in ("subject", "label"))
        cases.append(Case(subjects(subject), labels(label), paths, part))
    if not cases:
        raise InputError(f"{path} lists no images. Add a line for each file.")
    if shared := _shared_subject(cases, "part"):
        raise InputError(f"{path} has {shared} in two parts, which would leak. Give it one.")
    return cases


def write_manifest(path: Path, cases: Iterable[Case]) -> None:
    def named(file: Path) -> str:
        inside = file.is_relative_to(path.parent)
        return (file.relative_to(path.parent) if inside else file.absolute()).as_posix()

    rows = [
        {"subject": case.subject, "label": case.label}
        | ({"part": case.part} if case.part else {})
        | {key: named(file) for key, file in case.paths.items()}
        for case in cases
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows({key: as_text(text) for key, text in row.items()} for row in rows)


def paired_by_name(
    root: Path, files: Iterable[Path], main: str, optional: Sequence[str]
) -> list[Case]:
    """Files whose paths differ only in a word such as `intensity` or `dopu` are partners.

    What is left of a path is `[label/][subject/]name`.
    """
    groups = _partners(root, files, (main, *optional))
    wanted = {main, *(kind for group in groups.values() for kind in group)}
    cases, spell_subject, spell_label = [], Spellings(), Spellings()
    for name, group in groups.items():
        if missing := sorted(wanted - set(group)):
            raise InputError(
                f"{next(iter(group.values()))} has no {missing[0]} partner. Add one, or remove it."
            )
        folders = [part for part in name.split("/")[:-1] if part != "*"]
        refuse_part_folders(root, folders)
        label = spell_label(folders[0]) if len(folders) > 1 else ""
        owner = spell_subject(folders[bool(label)]).lower() if folders else ""
        cases.append(Case(owner, label, group))
    if subject := _shared_subject(cases, "label"):
        raise InputError(
            f"{root} has a folder {subject} in several others, so those may be the subjects and "
            f"not labels. Say which is which in a {MANIFEST}."
        )
    subjects, labels = (sorted({getattr(c, key) for c in cases} - {""}) for key in Case._fields[:2])
    if subjects:
        named = (", ".join(names[:3]) + ", ..." * (len(names) > 3) for names in (subjects, labels))
        note("The folders give the subjects ({}) and the labels ({}).".format(*named))
    return cases


def _partners(
    root: Path, files: Iterable[Path], kinds: Sequence[str]
) -> dict[str, dict[str, Path]]:
    """The files by their path, with a `*` for the word that names their kind, and then by kind."""
    named = [(*found, file) for file in files for found in kinds_of(root, file, kinds)]
    # Spelling counts only where it alone tells two files of one kind apart.
    counts = Counter((name_key(name), kind) for name, kind, _ in named)
    exact = {key for (key, _), count in counts.items() if count > 1}
    spell = Spellings()
    groups: dict[str, dict[str, Path]] = {}
    for name, kind, file in named:
        group = groups.setdefault(name if name_key(name) in exact else spell(name), {})
        if group.setdefault(kind, file) != file:
            raise InputError(f"{file} and {group[kind]} have the same name. Remove one.")
    return groups


def kinds_of(root: Path, file: Path, kinds: Sequence[str]) -> list[tuple[str, str]]:
    """What the file holds, by its path or its variables: (the path with a `*` for it, the kind)."""
    word = re.compile(f"(?<![a-z])({'|'.join(kinds)})(?![a-z])", re.IGNORECASE)
    name = file.relative_to(root).as_posix().removesuffix(".gz").rpartition(".")[0]
    if found := {each.lower() for each in word.findall(name)}:
        return [(word.sub("*", name), kind) for kind in found if len(found) == 1]
    several = variables(file) if file.suffix.lower() in WITH_VARIABLES else {}
    return [(name, kind) for kind in kinds if kind in several]


def refuse_part_folders(root: Path, folders: Iterable[str]) -> None:
    for name in folders:
        if re.fullmatch("train(ing)?|val(id(ation)?)?|test(ing)?", name, re.IGNORECASE):
            raise InputError(
                f"{root} holds a folder {name}, which is no subject or label. Name that folder "
                f"alone, or give the split in the part column of a {MANIFEST}."
            )


def _shared_subject(cases: Iterable[Case], column: str) -> str | None:
    """A subject that has two values in the column."""
    first: dict[str, str] = {}
    pairs = ((case.subject, getattr(case, column)) for case in cases)
    return next((subject for subject, own in pairs if first.setdefault(subject, own) != own), None)

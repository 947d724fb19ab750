"""Results as HTML pages that need no other file."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2

import octmonai

REPORT = "report.html"


def write_report(folder: Path, page: str, **values: Any) -> None:
    """`folder` gets the template `page`, filled in with `values`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("octmonai.evaluation", "pages"), autoescape=True
    )
    pages.filters["data_url"] = _data_url
    text = pages.get_template(page).render(version=octmonai.__version__, **values)
    (folder / REPORT).write_text(text, "utf-8")


def encode(figure: Any, kind: str) -> bytes:
    buffer = io.BytesIO()
    # Without subsampling, which would wash out thin coloured lines.
    options = {"quality": 90, "subsampling": 0} if kind == "jpeg" else None
    figure.savefig(buffer, format=kind, dpi=100, pil_kwargs=options)
    return buffer.getvalue()


def plain(text: str) -> str:
    """A user's text in a form that Matplotlib neither reads as mathematics nor hides."""
    return text.replace("$", r"\$").lstrip("_")


def origin(simulated: bool) -> str:
    return "Simulated" if simulated else "Recorded"


def _data_url(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"

"""Reports as HTML pages that need no other file."""

import base64
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure

import octmonai


def render(page: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("octmonai.evaluation", "pages"), autoescape=True
    )
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return pages.get_template(page).render(version=octmonai.__version__, **values)


def encode(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    options = {"quality": 92} if kind == "jpeg" else None
    figure.savefig(buffer, format=kind, dpi=100, pil_kwargs=options)
    return buffer.getvalue()


def plain(text: str) -> str:
    """A user's text in a form that Matplotlib neither reads as mathematics nor hides."""
    return text.replace("$", r"\$").lstrip("_")


def origin(simulated: bool) -> str:
    return "Simulated" if simulated else "Recorded"

"""Rendering a page that needs no other file: pictures inside it, and users' text escaped."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image

from swintcn.rounding import interval, number, p_value, percent, probability

# Twice the width of the text, for sharp screens.
MAX_PIXELS = 1900


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"inline": data_url, "interval": interval, "number": number}
    environment.filters |= {"probability": probability, "percent": percent, "p_value": p_value}
    return environment.get_template(f"{template}.html.j2").render(**values)


def data_url(picture: PIL.Image.Image | Path) -> str:
    image = PIL.Image.open(picture).convert("RGB") if isinstance(picture, Path) else picture
    image.thumbnail((MAX_PIXELS, 2 * MAX_PIXELS))
    image.save(stored := io.BytesIO(), "webp", quality=85)
    return f"data:image/webp;base64,{base64.b64encode(stored.getvalue()).decode()}"

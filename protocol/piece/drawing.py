"""A hide for the cutter, as SVG and DXF: in millimetres, as the camera saw it, a layer for each class."""

import io
import re
import zlib
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import shapely

from protocol.geometry import Pixels
from protocol.piece.areas import counts
from protocol.piece.judgement import Hide
from protocol.piece.shapes import cuttable, in_mm
from protocol.records import UNCLASSIFIED
from protocol.roll.points import class_name
from protocol.roll.profile import Profile

OUTLINE, CUTTABLE = "outline", "cuttable"

_COLOURS = {
    "color": "#e6007e",
    "cut": "#e31a1c",
    "fold": "#1f78b4",
    "glue": "#00a087",
    "poke": "#ff7f00",
    "hole": "#6a3d9a",
    UNCLASSIFIED: "#222222",
}
_SPARE_COLOURS = ("#17becf", "#8c9a00", "#b15928", "#4053d3", "#c9a000", "#008040", "#a0306a", "#5c7a99")
_EDGE_COLOUR, _SPOILT_FILL, _CUTTABLE_COLOUR, _CUTTABLE_FILL = "#5a3a22", "#c9a57f", "#a07f5a", "#efdfc8"
# What DXF does not allow in a layer's name, and what XML does not allow anywhere.
_NOT_IN_A_NAME = re.compile(r'[<>/\\":;?*|=`,^%\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]')
_LONGEST_NAME = 100
_DXF_OWN_LAYERS = ("0", "defpoints")
# Of the drawing's longer side.
_LINE_SHARE = 1 / 600


class _Layer(NamedTuple):
    name: str
    colour: str
    fill: str
    # Each is (corners, 2), in millimetres from the drawing's top left.
    rings: list[Pixels]


class _Drawing(NamedTuple):
    width_mm: float
    height_mm: float
    layers: list[_Layer]


def colour_of(flaw_class: str) -> str:
    """The same wherever the class is shown."""
    name = class_name(flaw_class)
    return _COLOURS.get(name) or _SPARE_COLOURS[zlib.crc32(ascii(name).encode()) % len(_SPARE_COLOURS)]


def _layer_name(flaw_class: str, layers: list[_Layer]) -> str:
    """Cutters do not tell capitals from small letters."""
    name = _NOT_IN_A_NAME.sub("_", flaw_class)[:_LONGEST_NAME].strip() or "_"
    taken = {*_DXF_OWN_LAYERS, *(layer.name.casefold() for layer in layers)}
    while name.casefold() in taken:
        name += "_"
    return name


def _drawing(hide: Hide, profile: Profile) -> _Drawing:
    outline = in_mm(hide.outline, hide)
    corner = outline.min(axis=0)
    sound = shapely.get_rings(shapely.get_parts(cuttable(hide, profile)))
    layers = [
        _Layer(OUTLINE, _EDGE_COLOUR, _SPOILT_FILL, [outline - corner]),
        _Layer(
            CUTTABLE,
            _CUTTABLE_COLOUR,
            _CUTTABLE_FILL,
            [shapely.get_coordinates(ring)[:-1] - corner for ring in sound],
        ),
    ]
    for name in sorted({flaw.flaw_class for flaw in hide.flaws if counts(flaw.flaw_class, profile)}):
        rings = [in_mm(flaw.outline, hide) - corner for flaw in hide.flaws if flaw.flaw_class == name]
        layers.append(_Layer(_layer_name(name, layers), colour_of(name), colour_of(name), rings))
    width_mm, height_mm = np.ptp(outline, axis=0).tolist()
    return _Drawing(width_mm, height_mm, layers)


def _path(rings: list[Pixels]) -> str:
    return " ".join("M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in ring) + "Z" for ring in rings)


def to_svg(hide: Hide, profile: Profile) -> str:
    drawing = _drawing(hide, profile)
    width, height = f"{drawing.width_mm:.2f}", f"{drawing.height_mm:.2f}"
    root = ElementTree.Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "xmlns:inkscape": "http://www.inkscape.org/namespaces/inkscape",
            "width": f"{width}mm",
            "height": f"{height}mm",
            "viewBox": f"0 0 {width} {height}",
            "stroke-width": f"{max(drawing.width_mm, drawing.height_mm) * _LINE_SHARE:.2f}",
            "stroke-linejoin": "round",
            "fill-rule": "evenodd",
        },
    )
    for layer in drawing.layers:
        as_layer = {"inkscape:groupmode": "layer", "inkscape:label": layer.name}
        group = ElementTree.SubElement(root, "g", as_layer, stroke=layer.colour, fill=layer.fill)
        ElementTree.SubElement(group, "title").text = layer.name
        # The cuttable area's inner rings are holes in it, so they share its path.
        for rings in [layer.rings] if layer.name == CUTTABLE else [[ring] for ring in layer.rings]:
            ElementTree.SubElement(group, "path", d=_path(rings))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def to_dxf(hide: Hide, profile: Profile) -> bytes:
    """Closed polylines. DXF's y runs up, so the origin is the bottom left of the hide's bounding box."""
    from ezdxf import filemanagement, units, zoom

    drawing = _drawing(hide, profile)
    document = filemanagement.new("R2010", units=units.MM)
    space = document.modelspace()
    for layer in drawing.layers:
        document.layers.add(layer.name, true_color=int(layer.colour[1:], 16))
        for ring in layer.rings:
            upwards = [(round(x, 2), round(drawing.height_mm - y, 2)) for x, y in ring.tolist()]
            space.add_lwpolyline(upwards, close=True, dxfattribs={"layer": layer.name})
    zoom.window(space, (0, 0), (drawing.width_mm, drawing.height_mm))
    text = io.StringIO()
    document.write(text)
    return document.encode(text.getvalue())

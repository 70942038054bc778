"""Reading a flame graph."""

from xml.etree import ElementTree

from perfdb.charts.flame_graph import GREW


def red_frames(svg):
    """Their labels, the widest first."""
    frames = [
        (float(frame.get("width").removesuffix("%")), frame.findtext("{*}text"))
        for frame in ElementTree.fromstring(svg).iterfind(".//{*}rect/..")
        if frame.find("{*}rect").get("fill") == GREW
    ]
    return [label for _, label in sorted(frames, key=lambda frame: -frame[0])]

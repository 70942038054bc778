"""A profile to show, and what its flame graph shows."""

from xml.etree import ElementTree

from perfdb.charts.flame_graph import GREW
from perfdb.measure.profiles import FlameFrame, Growth, ProfileDiff


def red_frames(svg):
    """Their labels, the widest first."""
    frames = [
        (float(frame.get("width").removesuffix("%")), frame.findtext("{*}text"))
        for frame in ElementTree.fromstring(svg).iterfind(".//{*}rect/..")
        if frame.find("{*}rect").get("fill") == GREW
    ]
    return [label for _, label in sorted(frames, key=lambda frame: -frame[0])]


def made_up_profile(function="intern", source="shop.py", code="table.append(word)"):
    """`main` calls one function that tripled, and one that halved."""
    frames = [
        FlameFrame("main", 0, 1, 1.7, source),
        FlameFrame("fast", 1, 0.4, 0.2, source, -0.2),
        FlameFrame(function, 1, 0.45, 1.35, source, 0.9),
    ]
    functions = [Growth(function, 0.45, 1.35, source)]
    lines = [Growth(function, 0.45, 1.35, f"{source}:7", code)]
    return ProfileDiff("bench", {}, "wall_time", 0.002, functions, lines, frames)

"""A differential flame graph as SVG, with callers above the functions that they call.

Widths are percentages and colours are translucent, so that one drawing suits any width of page in
either theme, with no script or style sheet.
"""

from html import escape

from perfdb.measure.profiles import FlameFrame, ProfileDiff

ROW_HEIGHT, FILE_WIDTH, FILE_MARGIN, HEADING_HEIGHT = 22, 1200, 12, 56
GREW, SHRANK, UNCHANGED = "#f0443a", "#2f81f7", "#8590a2"
LEGEND = "Width is the new revision’s time. Red: a function’s own time grew. Blue: it shrank."
# In percent. A narrower frame has no room for a letter even on a wide screen.
MIN_LABELLED_WIDTH = 2
FILE_STYLE = (
    ":root{background:#fff;color:#1a2130}"
    "@media(prefers-color-scheme:dark){:root{background:#161a21;color:#e4e8ef}}"
)
FONT = 'font-family="system-ui, sans-serif" font-size="12" fill="currentColor"'


def flame_graph(profile: ProfileDiff) -> str:
    """For a page, whose width and text colour it takes."""
    size = f'width="100%" height="{_height(profile)}"'
    return f'<svg {size} role="img" aria-label="Flame graph" {FONT}>{_frames(profile)}</svg>'


def flame_graph_file(profile: ProfileDiff) -> str:
    height, title = HEADING_HEIGHT + _height(profile) + FILE_MARGIN, _text(profile.label)
    inner = f'x="{FILE_MARGIN}" y="{HEADING_HEIGHT}" width="{FILE_WIDTH - 2 * FILE_MARGIN}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {FILE_WIDTH} {height}" '
        f'width="{FILE_WIDTH}" height="{height}" {FONT}>'
        f"<title>{title}</title><style>{FILE_STYLE}</style>"
        f'<text x="{FILE_MARGIN}" y="24" font-size="15" font-weight="600">{title}</text>'
        f'<text x="{FILE_MARGIN}" y="44">{LEGEND} {profile.basis}</text>'
        f"<svg {inner}>{_frames(profile)}</svg></svg>\n"
    )


def _height(profile: ProfileDiff) -> int:
    return ROW_HEIGHT * max((frame.depth + 1 for frame in profile.frames), default=0)


def _frames(profile: ProfileDiff) -> str:
    total = sum(frame.new for frame in profile.frames if frame.depth == 0) or 1.0
    largest = max((abs(frame.growth) for frame in profile.frames), default=0.0)
    # By depth, where the next frame starts.
    starts, drawn = {0: 0.0}, []
    for frame in profile.frames:
        left, width = starts.get(frame.depth, 0.0), min(100 * frame.new / total, 100)
        starts[frame.depth], starts[frame.depth + 1] = left + width, left
        colour = GREW if frame.growth > 0 else SHRANK if frame.growth else UNCHANGED
        opacity = 0.25 + 0.4 * abs(frame.growth) / largest if frame.growth else 0.2
        fill = f'fill="{colour}" fill-opacity="{opacity:.2f}"'
        label = f'<text x="4" y="15">{_text(frame.function)}</text>'
        # A nested drawing clips its label, and the shifted box leaves a gap before the next frame.
        drawn.append(
            f'<svg x="{left:.3f}%" y="{frame.depth * ROW_HEIGHT}" width="{width:.3f}%" '
            f'height="{ROW_HEIGHT - 1}"><title>{_text(_title(profile, frame))}</title>'
            f'<rect x="-1" width="100%" height="100%" {fill}/>'
            f"{label if width >= MIN_LABELLED_WIDTH else ''}</svg>"
        )
    return "".join(drawn)


def _title(profile: ProfileDiff, frame: FlameFrame) -> str:
    place = f" ({frame.source})" if frame.source else ""
    own = f", own time {profile.amount(frame.growth, signed=True)}" if frame.growth else ""
    times = f"{profile.amount(frame.old)} → {profile.amount(frame.new)}"
    return f"{frame.function}{place}: {times}{own}"


def _text(text: str) -> str:
    """XML has no way to write a control character."""
    return escape("".join(each if each.isprintable() else " " for each in text))

import re
from xml.etree import ElementTree

import pytest

from trippy_dst.reporting.html import Bar, render_bar_plot, render_details, render_line_plot, render_page, render_table

MARKUP = '"><script>{{ 7 * 7 }}'


def parse_svg(block):
    return ElementTree.fromstring(re.search(r"<svg.*</svg>", block, re.DOTALL)[0])


def test_text_is_escaped_once_in_every_position():
    content = [
        MARKUP,
        render_details(MARKUP, [MARKUP, render_table([MARKUP], [[MARKUP]])]),
        render_bar_plot(MARKUP, {MARKUP: {MARKUP: 0.5}, "other": {}}),
        render_line_plot(MARKUP, {MARKUP: [(1, 0.5)], "other": []}, MARKUP),
    ]
    page = render_page(MARKUP, {MARKUP: content})
    assert "<script>" not in page
    assert page.count("&#34;&gt;&lt;script&gt;{{ 7 * 7 }}") == 16
    assert [page.count(tag) for tag in ("<details>", "<table>", "<svg ", "<p>")] == [1, 1, 2, 2]


def test_bar_widths_are_proportional_to_their_values():
    svg = parse_svg(render_bar_plot("JGA", {"a": {"x": 0.2, "y": Bar(0.4, (0.3, 0.5))}, "b": {"y": 0.1}}))
    first, second, third = (float(bar.get("width")) for bar in svg.iter("rect"))
    assert (second, third) == pytest.approx((2 * first, first / 2), abs=0.2)
    assert [text.text for text in svg.iter("text")] == ["x", "20.0%", "y", "40.0%", "10.0%"]


def test_a_line_spans_the_axes():
    svg = parse_svg(render_line_plot("Success", {"a": [(1, 0.0), (2, 0.4), (3, 0.8)]}, "turns"))
    assert svg.find("polyline").get("points").split() == ["56.0,250.0", "378.0,132.0", "700.0,14.0"]
    assert [text.text for text in svg.iter("text")] == ["turns", "0%", "20%", "40%", "60%", "80%", "1", "2", "3"]


def test_plots_without_data_have_no_marks():
    for block in (render_bar_plot("empty", {}), render_line_plot("empty", {}, "turns")):
        assert not {"rect", "circle"} & {element.tag for element in parse_svg(block)}

import re

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from newsposts_dagster.channels.platforms.site.files import read_page, write_page
from newsposts_dagster.content.article import article_faults, markup_in
from newsposts_dagster.content.article_markup import inert, safe_html, safe_markdown

PIECES = [
    *("<script>", "{{< a >}}", "{{% a %}}", "{1}", "import a from 'b'", "export let a", "[gallery]", "<!--more-->"),
    *("[a](javascript:b)", "[a](https://e.example/{{<b>}})", "![a](https://e.example/a)", "[r]: data:a", "[r]"),
    *("<https://e.example>", "&lt;", "&#123;", "&#105;mport a", "```", "~~~", "---", "1. ", "- ", "> ", "# ", "    "),
    *"\n\n\n `\\*_![]()",
]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
HARMLESS = {"p", "em", "strong", "a", "code", "ul", "ol", "li", "blockquote", "hr", *(f"h{n}" for n in range(2, 7))}


@given(texts)
def test_no_text_becomes_html_a_shortcode_or_code(text):
    markdown = safe_markdown(text)
    assert not re.search(r"[<{}]|^(?:import|export)\b", markdown, re.MULTILINE)
    for html in (MarkdownIt("commonmark").render(markdown), safe_html(text)):
        assert set(re.findall(r"<(\w+)", html)) <= HARMLESS
        assert all(link.startswith("https://") for link in re.findall('href="([^"]*)', html))
    assert "[" not in safe_html(text)


@given(texts)
def test_a_title_that_would_run_under_a_theme_that_reads_it_as_markdown_is_found(text):
    title = " ".join(text.split())
    assert markup_in(title) or not re.search(r"<(?:script|img|a |!)|\{\{", MarkdownIt("commonmark").render(title))


@given(st.lists(st.sampled_from([*PIECES, "</title>", "{% a %}", '" onload="a', "' onload ='a", *"<{&"]), max_size=8))
def test_a_title_stays_text_in_a_theme_that_prints_it_raw_or_as_markdown(pieces):
    title = inert("".join(pieces))
    assert title.replace("\u2060", "") == "".join(pieces)
    assert not re.search(r"\{[{%]", title)
    page = lxml.html.fromstring(f"""<div><h1>{title}</h1><meta content="{title}"><meta content='{title}'></div>""")
    assert {node.tag for node in page.iter()} <= {"div", "h1", "meta"}
    assert not any(node.get("onload") for node in page.iter())
    assert set(re.findall(r"<([^/\s>]+)", MarkdownIt("commonmark").render(title))) <= HARMLESS - {"a"} | {
        "h1",
        "pre",
        "br",
    }


@pytest.mark.parametrize("title", ["1e3", "0o17", "089", "y", "No"])
def test_a_title_stays_a_string_for_every_yaml_reader(title):
    assert f"title: '{title}'" in write_page("a.md", {"title": title, "body": ""}).decode()


@given(texts, texts)
def test_no_text_becomes_front_matter(title, body):
    page = {"title": " ".join(title.split()), "body": safe_markdown(body).strip()}
    assert read_page(write_page("a.md", page)) == page


@pytest.mark.parametrize(
    "markdown",
    [
        "## Costs\n\nUp 5% to $3, *says* **R&D** in `a_b` (see [the filing](https://e.example/a_(b)?c=1&d=2))",
        "> A quote\n>\n> - one\n> - two\n\n3. third\n4. fourth",
        "import duties rose\n\n2027\\. A year, a < b, {sic}",
    ],
)
def test_ordinary_markdown_reads_the_same(markdown):
    render = MarkdownIt("commonmark").render
    assert render(safe_markdown(markdown)) == render(markdown).replace("(b)", "%28b%29")


@pytest.mark.parametrize("tag", ["../up", "index.html", "a/Index.xml", "語" * 90])
def test_a_tag_that_would_stop_a_build_is_refused(tag):
    [fault] = article_faults(f"# A\n\nB\n\nSlug: a\nTags: Node.js, price index, AC/DC, {tag}")
    assert tag[:50] in fault

"""Debian's Hugo builds what was pushed, with the example layout, and Chromium reads it."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.content.article import Citation
from newsposts_dagster_tests.channels.test_site import stock_photo
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.git_host import FakeGitHost, git
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.newsroom import EDITOR, REPOSITORY

pytestmark = [
    pytest.mark.real_servers,
    pytest.mark.skipif(not shutil.which("hugo"), reason="needs: apt-get install hugo"),
]

AWKWARD = '<script>document.title = "ran"</script> {{< absent >}} `{{% absent %}}` [a](javascript:b) <!--more--> R&D'


def fill(room):
    cited = (Citation("The Gazette", "https://gazette.example/a"),)
    item = drafted(room, "Port reopens", f"Ten ships.\n\n{AWKWARD}", card=stock_photo(room), sources=cited)
    room.decide(item, verified=["headline", "sources"])
    room.decide(drafted(room, "Letter from the quay", "I was there.", drafter="human", standfirst=AWKWARD))
    room.decide(wrong := drafted(room, "Mayor resigns"))
    drafted(room, "Ferry fares fall", "Crossings cost less.")
    room.tamper("UPDATE reviews SET deadline = now() WHERE asked_at IS NOT NULL")
    room.settle()
    correct(room.db, room.config, EDITOR, item, "site", room.posts[0].final_text.replace("Ten", "Nine"))
    retract(room.db, room.config, EDITOR, wrong)
    room.publish()


def test_readers_see_each_label_and_the_text_as_text(room, site, tmp_path, page, screenshot):
    with FakeGitHost() as host, ThreadPoolExecutor() as beside_the_browser:
        keys = {"url": f"{site.url}/news", "path": "content/news", "on_timeout": "publish_labelled"}
        room.configure(channels={"site": host.settings | keys})
        beside_the_browser.submit(fill, room).result()
        git(tmp_path, "clone", host.repo, "built")
    shutil.copytree(REPOSITORY / "examples/hugo-site", built := tmp_path / "built", dirs_exist_ok=True)
    unsafe = "\n[markup.goldmark.renderer]\nunsafe = true\n"  # as many themes set it
    (built / "config.toml").write_text((built / "config.toml").read_text() + unsafe)
    subprocess.run(["hugo", "--source", built, "--baseURL", site.url], check=True)
    for file in filter(lambda file: file.is_file(), (built / "public").rglob("*")):
        path = f"/{file.relative_to(built / 'public')}".removesuffix("index.html")
        site.pages[path] = Response(file.read_bytes(), headers={"Content-Type": "image/jpeg"} if ".jpg" in path else {})

    page.goto(site.url)
    screenshot("site-front")
    labels = {
        a.locator("h2").inner_text(): a.locator(".label").all_inner_texts() for a in page.locator("article").all()
    }
    [retracted] = [title for title in labels if "was retracted on" in title]
    assert labels == {
        "Port reopens": ["Reviewed"],
        "Letter from the quay": ["Human"],
        "Ferry fares fall": ["Generated"],
        "From the archive": [],
        retracted: [],
    }
    shown = []
    for number, post in enumerate(room.posts):
        assert page.goto(post.url).ok
        page.evaluate("document.querySelector('details')?.setAttribute('open', '')")
        screenshot(f"site-{number}", full_page=True)
        assert page.locator("script, a[href^=javascript]").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        shown.append(page.locator("main").inner_text().replace("\u2060", ""))
    assert all(
        words in shown[0] for words in ("reviewed by desk", "Corrected on", "Nine", "{{< absent >}}", "Ada Lens")
    )
    assert ("<script>" in shown[1], "Mayor" in shown[2], "No editor has reviewed it" in shown[3]) == (True, False, True)


def test_a_theme_that_prints_front_matter_raw_or_as_markdown_runs_none_of_it(room, site, tmp_path, page):
    words = '" onload="alert(1)"> <img src=x> {{< absent >}} [a](https://e.example) &lt;b&gt;'
    with FakeGitHost() as host, ThreadPoolExecutor() as beside_the_browser:
        room.configure(channels={"site": host.settings})

        def publish():
            room.decide(drafted(room, "Port", headline=words, standfirst=words, tags=("<img src=x>",)))
            room.publish()

        beside_the_browser.submit(publish).result()
        git(tmp_path, "clone", host.repo, "built")
    built = tmp_path / "built"
    (built / "config.toml").write_text("[markup.goldmark.renderer]\nunsafe = true\n")
    (built / "layouts/_default").mkdir(parents=True)
    (built / "layouts/_default/single.html").write_text(
        """<meta charset="utf-8"><h1>{{ .Title }}</h1><h2>{{ .Title | safeHTML }}</h2>
        <h3>{{ .Title | markdownify }}</h3>{{ printf `<p title="%s">` .Description | safeHTML }}
        {{ range .Params.tags }}{{ . | safeHTML }}{{ end }}"""
    )
    subprocess.run(["hugo", "--source", built], check=True)
    site.pages["/port"] = Response((built / "public/port/index.html").read_bytes())
    page.goto(f"{site.url}/port")
    assert page.locator("img, b, [onload], a:text-is('a')").count() == 0
    assert [text.replace("\u2060", "") for text in page.locator("h1, h2").all_inner_texts()] == [words] * 2

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.rules.links import absolute, canonical_url, clean_link, links_to

PIECE = st.text("aZ09%2fF~é語 /.-_+", max_size=8)
URLS = st.builds(
    lambda host, path, pairs: f"https://{host}/{path}?{'&'.join(f'{k}={v}' for k, v in pairs)}",
    st.sampled_from(["example.com", "WWW.Example.com:443", "www.www.bücher.example", "[::1]:8080", "a.example."]),
    PIECE,
    st.lists(st.tuples(PIECE, PIECE), max_size=3),
)


@pytest.mark.parametrize(
    "link",
    [
        "http://example.com/news/bridge/",
        "https://WWW.EXAMPLE.com:443/news/bridge?utm_source=rss&fbclid=1#top",
        "https://example.com/news/br%69dge?source=rss------tag-5",
    ],
)
def test_spellings_of_one_link_fold_together(link):
    assert canonical_url(link) == "https://example.com/news/bridge"


def test_parameters_that_identify_are_kept_and_sorted():
    assert canonical_url("https://a.example/item?p=2&utm_medium=x&id=1") == "https://a.example/item?id=1&p=2"
    assert canonical_url("https://a.example/A?source=reuters") == "https://a.example/A?source=reuters"


def test_the_posted_link_is_the_publishers_own_less_tracking():
    assert (
        clean_link("http://www.a.example/x y/?b=2&utm_source=rss&a=1#part")
        == "http://www.a.example/x%20y/?b=2&a=1#part"
    )


@pytest.mark.parametrize(
    "link",
    ["", "https://a.example/\x00", "javascript:alert(1)", "ftp://a.example/x", "/x", "http://a:b/", "http://[x/"],
)
def test_only_web_links_are_usable(link):
    assert absolute(link) is None


def test_a_link_is_found_despite_punctuation_but_not_by_its_prefix():
    assert links_to("See (https://a.example/x_(y)?utm_source=me).", "https://a.example/x_(y)")
    assert not links_to("See https://a.example/xy", "https://a.example/x")


@given(URLS)
def test_canonicalising_twice_changes_nothing(url):
    assert canonical_url(canonical_url(url)) == canonical_url(url)


@given(URLS, st.sampled_from(["utm_source", "UTM_Campaign", "gclid", "mc_eid"]), PIECE)
def test_tracking_never_changes_identity(url, name, value):
    assert canonical_url(f"{url}&{name}={value}#x") == canonical_url(url) == canonical_url(clean_link(url))

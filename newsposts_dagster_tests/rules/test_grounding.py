from newsposts_dagster.rules.grounding import check_grounding

SOURCE = "The council approved 12 buses. Officials expect shorter waits."


def at_fault(claim, source=SOURCE):
    return [claim[finding.start : finding.end] for finding in check_grounding(claim, source, "https://a.example/9")]


def test_a_changed_number_and_an_invented_quote_are_found():
    assert at_fault('Council approves 20 buses. "Waiting is over," officials said.') == ["20", '"Waiting is over,"']


def test_a_faithful_post_with_a_hashtag_and_its_link_passes():
    assert at_fault("Council approves 12 buses. Shorter waits ahead #Transit https://a.example/9") == []


def test_a_name_or_a_link_that_the_source_lacks_is_found():
    assert at_fault("12 buses for Leeds https://b.example/") == ["Leeds", "https://b.example/"]

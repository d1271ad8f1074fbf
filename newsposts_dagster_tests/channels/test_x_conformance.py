import pytest
import yaml

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster_tests.newsroom import shared_data

GROUPS = yaml.safe_load((shared_data("twitter-text") / "validate.yml").read_text(encoding="utf-8"))["tests"]
CASES = GROUPS["WeightedTweetsWithDiscountedEmojiCounterTest"] + GROUPS["UnicodeDirectionalMarkerCounterTest"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["description"][:50])
def test_text_is_weighed_and_judged_as_twitter_text_does(case):
    rules = TextRules(kind="x", limit=280)
    assert rules.length(case["text"]) == case["expected"]["weightedLength"]
    assert (not rules.text_problems(case["text"])) == case["expected"]["valid"]

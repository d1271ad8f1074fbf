"""Every documented setting has a test that reads what it produces."""

import ast
import contextlib
import re
import runpy

import pytest

from newsposts_dagster.core.bounded_yaml import load_yaml
from newsposts_dagster_tests.newsroom import REPOSITORY
from newsposts_dagster_tests.settings.cases import CASES
from newsposts_dagster_tests.settings.covered_elsewhere import ELSEWHERE
from newsposts_dagster_tests.settings.scenes import Scene


def settings_of(case):
    return load_yaml(f"{{{case.settings}}}", as_text=True)


def paths(value, prefix=""):
    """The dotted path of each key."""
    for each in value if isinstance(value, list) else [value]:
        for key, inner in each.items() if isinstance(each, dict) else ():
            yield f"{prefix}{key}"
            yield from paths(inner, f"{prefix}{key}.")


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.section} {case.settings[:40]}")
def test_a_setting_does_what_the_manual_says(room, case):
    with contextlib.ExitStack() as stack:
        seen = case.scene(Scene(room, stack, case.section, settings_of(case)))
    assert [pattern for pattern in case.shows if not re.search(pattern, seen)] == [], seen
    assert [pattern for pattern in case.hides if re.search(pattern, seen)] == [], seen
    section = room.written.get(case.section.partition(".")[0], {})
    given = section["out"] if case.through and case.section.startswith("channels") else section
    assert set(case.through.split()) <= set(paths(given))


def documented_keys():
    """Such as `review.timeout`, `channels.tone` and `channels.site.wording.photo`."""
    prefix = None
    for line in runpy.run_path(str(REPOSITORY / "docs/generate_configuration.py"))["page"]().splitlines():
        if line.startswith("## "):
            listed = re.findall("(?i)^## (?:every )?(source|channel)", line)
            prefix = [f"{word.lower()}s" for word in listed] + re.findall(r"`(\w+)`", line)
        elif key := re.match(r"\| `(\w+)` \|", line):
            yield ".".join([*prefix, key[1]])


def test_every_documented_key_has_a_test():
    tested = set(ELSEWHERE)
    for case in CASES:
        keys = [*paths(settings_of(case)), *case.through.split()]
        tested |= {
            f"{section}.{key}".lstrip(".") for key in keys for section in (case.section, case.section.partition(".")[0])
        }
    tested |= {key.rsplit(".", cut)[0] for key in tested for cut in (1, 2)}  # a section, by any of its keys
    documented = set(documented_keys())
    assert not (untested := sorted(documented - tested)), (
        f"{untested}: add a case to cases.py, or name the key's test in covered_elsewhere.py"
    )
    assert ELSEWHERE.keys() <= documented


def test_a_test_that_is_named_for_a_key_exists_and_sets_it():
    def sets(key, test):
        file, name = test.split("::")
        module = ast.parse((REPOSITORY / "newsposts_dagster_tests" / file).read_text())
        source = [ast.unparse(node) for node in ast.walk(module) if getattr(node, "name", None) == name]
        word = key.rpartition(".")[2]
        return any(re.search(rf"'{word}':|\b{word}=", each) for each in source)

    assert not [key for key, test in ELSEWHERE.items() if not sets(key, test)]

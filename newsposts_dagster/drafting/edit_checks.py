"""Has the verifier read editors' edits and corrections after they are saved, so that nobody waits for it."""

from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.text import shorten
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.verifier import TURNED_OFF, Material, Verifier, read_within_budget
from newsposts_dagster.rules.finding import Verdict
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.edit_checks import any_waiting, record_verdicts, waiting_revisions
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.revisions import Revision, load_revisions

AT_ONCE = 64


def check_edits(db: Db, settings: DraftingSettings) -> int:
    """Returns how many revisions got verdicts. It makes no call when nothing waits, and raises no `Outage`."""
    if not any_waiting(db):
        return 0
    done, verifier = 0, Verifier(Model(settings.verifier)) if settings.verifier else None
    with advisory_lock(db, "edit checks", wait=0) as held:
        while held and (revisions := load_revisions(db, waiting_revisions(db, AT_ONCE)).values()):
            asked = [_material(revision) for revision in revisions]
            turned_off = (dict.fromkeys(each.texts, TURNED_OFF) for each in asked)
            answers = read_within_budget(db, settings, verifier, asked) if verifier else turned_off
            for revision, verdicts in zip(revisions, answers, strict=True):
                _record(db, revision, verdicts)
                done += 1
    return done


def _material(revision: Revision) -> Material:
    texts = {name: draft.prose for name, draft in revision.drafts.items() if draft.check == "waiting"}
    return Material(revision.source_text, texts, revision.item_hash, revision.id)


def _record(db: Db, revision: Revision, verdicts: dict[str, Verdict]) -> None:
    """Nobody goes back to a story that they have approved, so a finding on one is announced."""
    with db.transaction():
        title = load_item(db, revision.item_hash, lock=True).title
        for name in record_verdicts(db, revision.id, verdicts):
            if name in verdicts and (findings := verdicts[name].findings):
                message = (
                    f'The edit of "{shorten(title, 100)}" ({revision.item_hash[:8]}) for {name} was approved before '
                    f"it had been checked, and may need a correction: {'; '.join(f.message for f in findings[:3])}"
                )
                raise_alert(db, NoticeCode.FINDING_AFTER_APPROVAL, message, revision.id, name)

-- Under `up`, work starts when it is stored: see defs/wake.py. A notification is only a hint, sent on commit and once a
-- transaction. Whoever hears it reads the tables, and the sensors find whatever nobody heard.

CREATE FUNCTION wake() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('newsposts_wake', TG_TABLE_SCHEMA || ' ' || TG_ARGV[0]);
    RETURN NULL;
END $$;

-- A post, a correction or a retraction is due, or has a new time. A failed attempt or a new hold wakes nothing, or a
-- platform that refuses at once would be asked as fast as runs can start.
CREATE TRIGGER wake_on_approval AFTER INSERT ON publish_log FOR EACH ROW
    WHEN (NEW.state = 'scheduled') EXECUTE FUNCTION wake('publish');
CREATE TRIGGER wake_on_new_time AFTER UPDATE ON publish_log FOR EACH ROW
    WHEN (NEW.state = 'scheduled' AND OLD.state <> 'sending'
          AND (OLD.state, OLD.wanted_at, OLD.due_at, OLD.source_changed)
              <> (NEW.state, NEW.wanted_at, NEW.due_at, NEW.source_changed))
    EXECUTE FUNCTION wake('publish');
CREATE TRIGGER wake_on_request AFTER INSERT ON post_requests FOR EACH ROW EXECUTE FUNCTION wake('publish');
CREATE TRIGGER wake_on_resume AFTER UPDATE ON install FOR EACH ROW
    WHEN (OLD.paused AND NOT NEW.paused) EXECUTE FUNCTION wake('publish');
CREATE TRIGGER wake_on_resume AFTER UPDATE ON channels FOR EACH ROW
    WHEN (OLD.paused AND NOT NEW.paused OR OLD.held_until > now() AND NEW.held_until <= now())
    EXECUTE FUNCTION wake('publish');

-- The editors are to be asked, or a card is out of date.
CREATE TRIGGER wake_on_review AFTER INSERT ON reviews FOR EACH ROW EXECUTE FUNCTION wake('review');
CREATE TRIGGER wake_on_card_change AFTER UPDATE ON reviews FOR EACH ROW
    WHEN (NEW.card = 'sent' AND NEW.card_version > OLD.card_version) EXECUTE FUNCTION wake('review');

-- A story is to be drafted or an edit checked, a decision has made room in the queue, or a poll was asked for.
CREATE TRIGGER wake_on_request AFTER INSERT ON draft_requests FOR EACH ROW EXECUTE FUNCTION wake('draft');
CREATE TRIGGER wake_on_edit AFTER INSERT ON edit_checks FOR EACH ROW EXECUTE FUNCTION wake('draft');
CREATE TRIGGER wake_on_decision AFTER INSERT ON decisions FOR EACH ROW EXECUTE FUNCTION wake('draft');
CREATE TRIGGER wake_on_wanted AFTER UPDATE OF poll_wanted, stages_wanted ON install FOR EACH ROW
    WHEN (NEW.poll_wanted OR NEW.stages_wanted) EXECUTE FUNCTION wake('draft');

-- A poll has read its sources, so one that was pinged may have its next time.
CREATE TRIGGER wake_on_poll AFTER INSERT ON run_logs FOR EACH ROW WHEN (NEW.live) EXECUTE FUNCTION wake('poll');

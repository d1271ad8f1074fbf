-- A person has resent a stuck part of a thread, or posted it by hand, so the next part is due.

CREATE TRIGGER wake_on_resolved AFTER UPDATE ON post_replies FOR EACH ROW
    WHEN (OLD.state IN ('needs_person', 'failed') AND NEW.state IN ('scheduled', 'published'))
    EXECUTE FUNCTION wake('publish');
CREATE TRIGGER wake_on_resolved AFTER UPDATE ON publish_log FOR EACH ROW
    WHEN (OLD.state IN ('needs_person', 'failed') AND NEW.state = 'published') EXECUTE FUNCTION wake('publish');

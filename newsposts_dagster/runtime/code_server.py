"""Starts Dagster's code server. Each run's process imports this module first, and so begins with its settings."""

from newsposts_dagster.core.startup import collect_garbage_seldom

collect_garbage_seldom()

if __name__ == "__main__":
    from dagster._cli import main

    main()  # type: ignore[no-untyped-call]

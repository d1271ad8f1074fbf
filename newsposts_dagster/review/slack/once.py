"""TRANSITIONAL"""

from newsposts_dagster.clients.slack.api import marker_of as marker_of

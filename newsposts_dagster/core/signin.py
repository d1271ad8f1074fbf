from newsposts_dagster.core.secret_key import LINK_LIFETIME as LINK_LIFETIME
from newsposts_dagster.core.secret_key import Seal as Seal
from newsposts_dagster.core.secret_key import link_tokens as link_tokens
from newsposts_dagster.core.secret_key import signin_link as signin_link

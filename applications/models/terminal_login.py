from django.db import models


class TerminalLogin(models.Model):
    """A `hyac login` that waits for a person's yes in the panel. MongoDB deletes it once over."""

    backed_up = False

    # What the person compares between the terminal and the page. It is no secret.
    code = models.CharField(primary_key=True, db_column="_id", max_length=9)
    # Of the secret with which the terminal fetches its token.
    digest = models.CharField(max_length=64)
    name = models.CharField(max_length=100)
    address = models.CharField(max_length=100, blank=True)
    expires_at = models.DateTimeField()
    # Who said yes, and a digest of all that their logins rest on.
    user_id = models.CharField(max_length=32, blank=True)
    credentials = models.CharField(max_length=64, blank=True)

    class Meta:
        db_table = "hyac_terminal_logins"

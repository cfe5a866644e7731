"""Errors whose message is meant for the person at the keyboard."""


class UserError(Exception):
    """Something that the user can mend. The message names the cause."""


class StorageError(UserError):
    """The database did not take or give the data. Nothing may be reported as saved."""

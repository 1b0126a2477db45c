"""The errors that measdenoise raises on purpose. Each message gives the value, the rule and the remedy."""


class MeasdenoiseError(Exception):
    """Base of every error whose message is meant for the user."""


class SettingsError(MeasdenoiseError, ValueError):
    """A setting is out of range, or contradicts another."""


class DataError(MeasdenoiseError, ValueError):
    """The samples or their timestamps cannot be used as given."""

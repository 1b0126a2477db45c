"""The errors that measdenoise raises on purpose. Each message gives the value, the rule and the remedy."""


class MeasdenoiseError(Exception):
    """Base of every error whose message is meant for the user."""


class SettingsError(MeasdenoiseError, ValueError):
    """A setting is out of range, or contradicts another."""


class DataError(MeasdenoiseError, ValueError):
    """The samples or their timestamps cannot be used as given."""


class InputError(MeasdenoiseError):
    """An input file cannot be read, or holds nothing to denoise."""


class ChannelError(MeasdenoiseError, LookupError):
    """A name matches no usable channel of the file."""


class OutputError(MeasdenoiseError):
    """The result cannot be written where it was asked for."""


class CancelledError(MeasdenoiseError):
    """The caller's `cancelled` callback stopped the work."""

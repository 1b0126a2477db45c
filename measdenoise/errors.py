"""The errors that measdenoise raises on purpose. Each message gives the value, the rule and the remedy."""

from __future__ import annotations

import os
import re


class MeasdenoiseError(Exception):
    """Base of every error whose message is meant for the user."""


class SettingsError(MeasdenoiseError, ValueError):
    """A setting is out of range, or contradicts another."""


class DataError(MeasdenoiseError, ValueError):
    """The samples or their timestamps cannot be used as given."""


class InputError(MeasdenoiseError):
    """An input file cannot be read, or holds nothing to denoise."""


class ReadError(InputError):
    """Reading an input failed midway, most often because the file is damaged."""


class ChannelError(MeasdenoiseError, LookupError):
    """A name matches no usable channel of the file."""


class OutputError(MeasdenoiseError):
    """The result cannot be written where it was asked for."""


class WriteError(OutputError):
    """The system refused to write an output, as on a full disk."""


class CancelledError(MeasdenoiseError):
    """The caller's `cancelled` callback stopped the work."""


class ClusterError(MeasdenoiseError):
    """The Dask cluster cannot be reached, or cannot do the work."""


class MissingExtraError(MeasdenoiseError, ImportError):
    """An optional library is not installed."""


def cannot_write(output: object, error: Exception) -> WriteError:
    in_text = re.search(r"errno = (\d+)", str(error))  # as HDF5 reports it
    number = getattr(error, "errno", 0) or (int(in_text[1]) if in_text else 0)
    return WriteError(f"{output}: cannot write it: {os.strerror(number) if number else error}")

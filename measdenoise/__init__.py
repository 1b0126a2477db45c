"""Automatic denoising of measurements: `denoise` for arrays, `Stream` for live data, `denoise_file` for HDF5."""

from importlib import import_module
from typing import TYPE_CHECKING

from measdenoise.errors import (
    CancelledError,
    ChannelError,
    DataError,
    InputError,
    MeasdenoiseError,
    OutputError,
    SettingsError,
)
from measdenoise.settings import NoiseProfile, Settings

__version__ = "0.1.0"

__all__ = [
    "CancelledError",
    "Channel",
    "ChannelError",
    "ChannelSummary",
    "DataError",
    "Diagnostics",
    "FileSummary",
    "Flag",
    "InputError",
    "Inspection",
    "MeasdenoiseError",
    "NoiseProfile",
    "OutputError",
    "Result",
    "Settings",
    "SettingsError",
    "Stream",
    "concatenate",
    "denoise",
    "denoise_file",
    "inspect",
    "learn_noise",
    "list_channels",
]

# These load on first use, so that `--help` does not wait for numpy, nor work on arrays for h5py.
# The networks need scikit-learn, so they stay out of `__all__`: `import *` and `help` must work without it.
_MODULES = {
    "Channel": "hdf5.channel",
    "ChannelSummary": "batch.summary",
    "Diagnostics": "result",
    "FileSummary": "batch.summary",
    "Flag": "result",
    "Inspection": "engine.inspection",
    "RBFClassifier": "networks.estimators",
    "RBFRegressor": "networks.estimators",
    "Result": "result",
    "Stream": "engine.stream",
    "concatenate": "result",
    "denoise": "engine.arrays",
    "denoise_file": "batch.files",
    "inspect": "engine.inspection",
    "learn_noise": "engine.noise",
    "list_channels": "hdf5.discovery",
}

if TYPE_CHECKING:
    from measdenoise.batch.files import denoise_file
    from measdenoise.batch.summary import ChannelSummary, FileSummary
    from measdenoise.engine.arrays import denoise
    from measdenoise.engine.inspection import Inspection, inspect
    from measdenoise.engine.noise import learn_noise
    from measdenoise.engine.stream import Stream
    from measdenoise.hdf5.channel import Channel
    from measdenoise.hdf5.discovery import list_channels
    from measdenoise.networks.estimators import RBFClassifier as RBFClassifier
    from measdenoise.networks.estimators import RBFRegressor as RBFRegressor
    from measdenoise.result import Diagnostics, Flag, Result, concatenate
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

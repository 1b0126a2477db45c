"""Automatic denoising of measurements: `denoise` for arrays, `Stream` for live data, `denoise_file` for HDF5."""

from importlib import import_module
from typing import TYPE_CHECKING

from measdenoise.data.findings import Findings
from measdenoise.data.settings import NoiseProfile, Settings
from measdenoise.errors import (
    CancelledError,
    ChannelError,
    ClusterError,
    DataError,
    IncompleteError,
    InputError,
    MeasdenoiseError,
    MissingExtraError,
    OutputError,
    SettingsError,
)

__version__ = "0.2.0"

__all__ = [
    "Alarm",
    "Block",
    "CancelledError",
    "Channel",
    "ChannelError",
    "ChannelReader",
    "ChannelStatus",
    "ChannelSummary",
    "ClusterError",
    "DataError",
    "Diagnostics",
    "FileSummary",
    "Findings",
    "Flag",
    "Group",
    "IncompleteError",
    "InputError",
    "Inspection",
    "Limit",
    "Listener",
    "MeasdenoiseError",
    "MissingExtraError",
    "Monitor",
    "NoiseProfile",
    "Notice",
    "Outcome",
    "OutputError",
    "Preview",
    "Result",
    "ResultChannel",
    "ResultFile",
    "Settings",
    "SettingsError",
    "Source",
    "SourceOptions",
    "Statement",
    "Status",
    "Stream",
    "Stretch",
    "Verdict",
    "concatenate",
    "default_output",
    "denoise",
    "denoise_file",
    "denoise_files",
    "encode_frame",
    "export_csv",
    "inspect",
    "is_result",
    "learn_noise",
    "list_channels",
    "load_settings",
    "open_source",
    "protect_inputs",
    "publishing",
    "read_attributes",
    "read_result",
    "save_settings",
    "survey",
]

# These load on first use, so that `--help` does not wait for numpy, nor work on arrays for h5py.
# The networks need scikit-learn, so they stay out of `__all__`: `import *` and `help` must work without it.
_MODULES = {
    "Alarm": "live",
    "Block": "live",
    "Channel": "data.channels",
    "ChannelReader": "io.channel_reader",
    "ChannelStatus": "live",
    "ChannelSummary": "batch.summary",
    "Diagnostics": "data.result",
    "FileSummary": "batch.summary",
    "Flag": "data.result",
    "Group": "live",
    "Inspection": "engine.inspection",
    "Limit": "live",
    "Listener": "live",
    "Monitor": "live",
    "Notice": "live",
    "Outcome": "batch.folders.outcome",
    "Preview": "batch.preview",
    "RBFClassifier": "networks.estimators",
    "RBFRegressor": "networks.estimators",
    "Result": "data.result",
    "ResultChannel": "io.results.reading",
    "ResultFile": "io.results.reading",
    "Source": "live",
    "SourceOptions": "live",
    "Statement": "io.hdf5.node",
    "Status": "live",
    "Stream": "engine.stream",
    "Stretch": "live",
    "concatenate": "data.result",
    "default_output": "io.publishing",
    "denoise": "engine.arrays",
    "denoise_file": "batch.files",
    "denoise_files": "batch.folders.many",
    "encode_frame": "live",
    "export_csv": "io.results.csv_export",
    "inspect": "engine.inspection",
    "is_result": "io.results.reading",
    "learn_noise": "engine.noise.reference",
    "survey": "engine.arrays",
    "Verdict": "data.verdict",
    "list_channels": "io.opening",
    "load_settings": "batch.settings_file",
    "open_source": "live",
    "protect_inputs": "io.publishing",
    "publishing": "io.publishing",
    "read_attributes": "io.opening",
    "read_result": "io.results.reading",
    "save_settings": "batch.settings_file",
}

if TYPE_CHECKING:
    from measdenoise.batch.files import denoise_file
    from measdenoise.batch.folders.many import denoise_files
    from measdenoise.batch.folders.outcome import Outcome
    from measdenoise.batch.preview import Preview
    from measdenoise.batch.settings_file import load_settings, save_settings
    from measdenoise.batch.summary import ChannelSummary, FileSummary
    from measdenoise.data.channels import Channel
    from measdenoise.data.result import Diagnostics, Flag, Result, concatenate
    from measdenoise.data.verdict import Verdict
    from measdenoise.engine.arrays import denoise, survey
    from measdenoise.engine.inspection import Inspection, inspect
    from measdenoise.engine.noise.reference import learn_noise
    from measdenoise.engine.stream import Stream
    from measdenoise.io.channel_reader import ChannelReader
    from measdenoise.io.hdf5.node import Statement
    from measdenoise.io.opening import list_channels, read_attributes
    from measdenoise.io.publishing import default_output, protect_inputs, publishing
    from measdenoise.io.results.csv_export import export_csv
    from measdenoise.io.results.reading import ResultChannel, ResultFile, is_result, read_result
    from measdenoise.live import (
        Alarm,
        Block,
        ChannelStatus,
        Group,
        Limit,
        Listener,
        Monitor,
        Notice,
        Source,
        SourceOptions,
        Status,
        Stretch,
        encode_frame,
        open_source,
    )
    from measdenoise.networks.estimators import RBFClassifier as RBFClassifier
    from measdenoise.networks.estimators import RBFRegressor as RBFRegressor
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

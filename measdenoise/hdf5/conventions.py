"""The names by which files describe their data. A new convention is a new entry here.

Names are compared in lower case, without spaces or punctuation: "samplingrate" matches `Sampling Rate`.
"""

import re

# Looked up on a dataset and then on each group above it, as attributes or as one-value datasets.
RATE = (
    "samplingrate", "samplerate", "samplingfrequency", "samplefrequency", "samplingfreq", "samplefreq",
    "fs", "sfreq", "srate", "rate", "framerate", "outputdatarate",
)  # fmt: skip
INTERVAL = (
    "dt", "deltat", "timestep", "sampleinterval", "samplinginterval", "sampleperiod", "samplingperiod",
    "xinc", "xincrement", "xspacing", "wfincrement",
)  # fmt: skip
START = ("t0", "starttime", "startingtime", "xorg", "xorigin", "xstart", "wfstartoffset")
TIME_UNIT = ("timeunit", "timeunits", "xunit", "xunits")
SAMPLE_COUNT = ("nsamples", "numsamples", "npoints", "numpoints")

# Looked up on a dataset and its own group only.
UNIT = ("units", "unit", "yunits", "yunit", "uom", "unitstring", "rawdataunit")

# Text attributes of timestamps that tie them to a date: NeXus's and CF's.
EPOCH = ("start", "calendar")

# Members whose contents describe the group that holds them: NWB's and SNIRF's.
DESCRIBING_MEMBERS = ("starting_time", "metaDataTags")

# Attributes that name a dataset's dimensions in order: NeXus, PRODML and xarray.
DIMENSION_NAMES = ("axes", "dimensions", "dims")

# value = stored * scale + offset, as (scale, offset, only for integers).
SCALINGS = (
    ("scalefactor", "addoffset", False),  # CF
    ("conversion", "offset", False),  # NWB
    ("scalingfactor", "offset", False),  # NeXus
    ("yinc", "yorg", True),  # Keysight, whose floats are already volts
)
# With one of these beside integers, the file does not say whether the unit holds before or after scaling.
UNDEFINED_SCALINGS = ("scale", "gain", "slope", "lsb")
FILL = ("fillvalue", "missingvalue")

# Words in the names of datasets.
TIME_WORDS = frozenset({"t", "ts", "time", "times", "timestamp", "timestamps", "stamp", "stamps", "seconds"})
COUNTER_WORDS = frozenset({"counter", "index", "indices", "idx", "id", "num", "seq", "sequence", "frames"})
FLAG_WORDS = frozenset(
    {"flag", "flags", "mask", "bitmask", "status", "state", "severity", "qc", "quality", "valid", "checksum", "digital"}
)

# Attributes, on a dataset or its group, that mark something other than a measurement: (name, value, what it is).
MARKS = (
    ("flagvalues", ".*", "flags"),  # CF
    ("flagmasks", ".*", "flags"),
    ("axis", "[XYZT]", "a coordinate"),
    ("description", "A bitmask.*", "flags"),  # GWOSC
    ("matlabclass", "char|string", "text"),
    ("matlabclass", "logical", "flags"),
    ("class", "DIMENSION_SCALE", "an axis"),
    ("class", "INDEX", "an index"),  # PyTables
    ("kind", r"datetime64.*|timedelta64.*", "a time axis"),  # pandas
    ("datasubtype", "Digital", "flags"),  # Multi Channel Systems
    ("streamtype", "Event|Segment|TimeStamp", "a list of events"),
)


def key(name: str) -> str:
    """The form in which names are compared."""
    return re.sub(r"[\W_]", "", name.lower().replace("µ", "u").replace("μ", "u"))


def words(name: str) -> list[str]:
    """Split a name at punctuation, digits and changes of case: `RawDataTime_2` is raw, data, time, 2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-zµμ]+|\d+|[^\W\d_]+", name)]

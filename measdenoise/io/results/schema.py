"""The fixed names of a result file; docs/output-format.md describes it."""

VERSION = 1
VERSION_ATTRIBUTE = "measdenoise_format_version"

ENTRY = "entry"
PROCESS = "process"
SOURCE_ATTRIBUTES = "source_attributes"
SIGNAL = "denoised"
ERRORS = "denoised_errors"
DERIVATIVE = "derivative"
FLAGS = "flags"
RAW = "raw"
RECORD = "record"
DIAGNOSTICS = ("noise", "dof", "bandwidth", "lam", "width")

"""The desktop viewer. `model` is plain Python; `plots`, `panels` and `window` only draw it and pass on input."""

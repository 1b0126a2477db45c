"""Automatic denoising of measurements: `denoise` for arrays, `Stream` for live data, `denoise_file` for files.

The public names are listed in `__init__.pyi`. Each loads on first use, so that `--help` does not wait for numpy, nor
work on arrays for h5py.
"""

import lazy_loader

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# The networks need scikit-learn, and `import *` and `help` must work without it.
__all__ = [name for name in _names if not name.startswith(("RBF", "__"))]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

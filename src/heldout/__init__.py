"""How well a model will do on data it has never seen, and how sure you can be.

The public names are listed in ``__init__.pyi`` and load on first use, so importing the package is instant.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

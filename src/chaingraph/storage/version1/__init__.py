"""The migration from version 1 to version 2, from plain JSON to plain JSON.

Version 1 was a dump of the classes of release 0.1.0, so the quoted names here are theirs. Nothing
here may use the library's classes: those change, and the two formats do not.
"""

from chaingraph.storage.version1.fits import migrate

__all__ = ["migrate"]

"""The families of artefact, and the traits by which the stages tell them apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    """A family that is not listed here has none of these traits.

    located: it has a place, in each image or in its spectrum.
    catch_all: many different artefacts move it.
    clips: it sees nothing until an image reaches black or white.
    of_scenes: the scene itself could make it.
    of_processing: only processing makes it, even when a whole class has it.
    of_sources: it tells one camera, scanner or pipeline from another.
    """

    name: str
    located: bool = False
    catch_all: bool = False
    clips: bool = False
    of_scenes: bool = False
    of_processing: bool = False
    of_sources: bool = False


FREQUENCY = Family("frequency", located=True)
PATTERN = Family("pattern", located=True)
MARK = Family("mark", located=True)
REGION = Family("region", located=True)
COMBINED = Family("combined", catch_all=True)
COMPRESSION = Family("compression", catch_all=True, of_processing=True)
COLOUR = Family("colour", of_scenes=True, of_sources=True)
CAST = Family("cast", of_scenes=True, of_sources=True)
TONE = Family("tone", clips=True, of_scenes=True, of_sources=True)
LEVELS = Family("levels", clips=True, of_sources=True)
SHARPNESS = Family("sharpness", of_scenes=True, of_sources=True)
SHADING = Family("shading")
RESAMPLING = Family("resampling")

_LISTED = (
    *(FREQUENCY, PATTERN, MARK, REGION, COMBINED, COMPRESSION, COLOUR, CAST, TONE, LEVELS),
    *(SHARPNESS, SHADING, RESAMPLING),
    Family("palette", catch_all=True),
    Family("noise", of_sources=True),
    Family("detail", catch_all=True, of_sources=True),
    Family("structure", catch_all=True),
    Family("extremes", clips=True, of_scenes=True),
)
_BY_NAME = {family.name: family for family in _LISTED}


def family_named(name: str) -> Family:
    return _BY_NAME.get(name) or Family(name)

"""Stand-ins for what a file's header says of a person, a place or a device."""

from collections import defaultdict
from collections.abc import Mapping

_IDENTIFYING = {
    "PatientID": "patient",
    "InstitutionName": "institution",
    "InstitutionalDepartmentName": "department",
    "StationName": "station",
    "DeviceSerialNumber": "device",
}


class Pseudonyms:
    """Values are numbered as they are met, so nothing can be computed back from a pseudonym."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)

    def hide(self, tags: Mapping[str, str]) -> dict[str, str]:
        return {tag: self._of(tag, value) for tag, value in tags.items()}

    def notes(self) -> list[str]:
        if not self._numbers:
            return []
        return [f"The values of {', '.join(self._numbers)} were replaced by pseudonyms."]

    def _of(self, tag: str, value: str) -> str:
        if tag not in _IDENTIFYING or not value:
            return value
        numbers = self._numbers[tag]
        return f"{_IDENTIFYING[tag]}-{numbers.setdefault(value, len(numbers) + 1)}"

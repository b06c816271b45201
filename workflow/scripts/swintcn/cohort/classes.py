"""The study's classes, and how diagnoses and CDR scores map to them."""

from collections.abc import Sequence

from swintcn.cohort.headers import fold_text
from swintcn.cohort.tables import as_number
from swintcn.errors import StudyError
from swintcn.settings import Diagnosis

# The label of a diagnosis that the study leaves out on purpose.
IGNORED = "(ignored)"


class Classes:
    """Classes in order of severity; the first is the control class."""

    def __init__(
        self, classes: Sequence[Diagnosis], ignored: Sequence[str | float] = (), strict: bool = True
    ) -> None:
        """Unless `strict`, an unknown diagnosis is no diagnosis."""
        self._strict = strict
        self.names: list[str] = [entry.name for entry in classes]
        if len(set(self.names)) < len(self.names):
            raise StudyError("classes: two classes have the same name.")
        self._by_key: dict[str | float, str] = {}
        for entry in classes:
            texts = [entry.name, *map(str, entry.diagnoses)]
            keys: list[str | float] = [*map(_text_key, texts), *entry.cdr]
            for key in keys:
                if self._by_key.setdefault(key, entry.name) != entry.name:
                    raise StudyError(f"classes: '{key}' is listed in two classes.")
        for value in ignored:
            self._by_key[_text_key(value) if isinstance(value, str) else value] = IGNORED

    def knows(self, diagnosis: str) -> bool:
        return _text_key(diagnosis) in self._by_key

    def label(self, value: str | float, place: str) -> str:
        """The class of a diagnosis (text) or a CDR (number) found at `place`."""
        is_text = isinstance(value, str)
        key = _text_key(value) if isinstance(value, str) else value
        if key not in self._by_key and self._strict:
            raise StudyError(
                f"{place}: unknown {'diagnosis' if is_text else 'CDR'} '{value}'. The classes are "
                f"{', '.join(self.names)}. List it under `classes` or `data.ignore_diagnoses`."
            )
        return self._by_key.get(key, "")


def _text_key(diagnosis: str) -> str:
    if (number := as_number(diagnosis)) is not None:
        return str(number + 0.0)
    # Signs and decimal points carry meaning: MCI+ is not MCI-.
    return fold_text(diagnosis) + "".join(sign for sign in diagnosis if sign in "+.")

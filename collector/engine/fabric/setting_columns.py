"""One setting of every port, or of every device. A fleet has few distinct values, so each place holds a small code."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from collector.model.arrays import Bools, Floats, Ints
from collector.model.device_settings import SETTINGS, SettingScope


class SettingColumn:
    def __init__(self, name: str, size: int) -> None:
        self.is_of_ports = SETTINGS[name].scope is SettingScope.PORT
        self._is_number = SETTINGS[name].type is int
        self.codes: NDArray[Any] = np.zeros(size, np.uint8)  # 0 where it is not known
        self.texts = [""]  # by code
        self._code_of = {"": 0}

    def set(self, at: int | Ints, text: str) -> None:
        code = self._code_of.get(text) or self._add(text)
        self.codes[at] = code

    def text(self, at: int) -> str:
        return self.texts[int(self.codes[at])]

    def is_any(self, *texts: str) -> Bools:
        return np.isin(self.codes, [self._code_of[text] for text in texts if text in self._code_of])

    @property
    def numbers(self) -> Floats:
        """The number, or for a text its code. NaN where it is not known."""
        known = map(int, self.texts[1:]) if self._is_number else range(1, len(self.texts))
        return np.asarray(np.array([np.nan, *known])[self.codes])

    def text_of(self, number: float) -> str:
        """The reverse of `numbers`."""
        return str(int(number)) if self._is_number else self.texts[int(number)]

    def _add(self, text: str) -> int:
        if len(self.texts) > 2 * len(self.codes):  # most are values that nothing has any more
            used, codes = np.unique(np.append(self.codes, 0), return_inverse=True)
            self.codes, self.texts = codes[:-1].astype(self.codes.dtype), [self.texts[code] for code in used.tolist()]
            self._code_of = {each: code for code, each in enumerate(self.texts)}
        code = self._code_of[text] = len(self.texts)
        self.texts.append(text)
        self.codes = self.codes.astype(np.promote_types(self.codes.dtype, np.min_scalar_type(code)), copy=False)
        return code

"""The JSON with which a Prometheus answers. What has another shape raises a ValueError."""

from collections.abc import Container, Iterator
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np

from collector.model.arrays import Floats

_Data = TypeVar("_Data")
_Samples: TypeAlias = list[tuple[float, float]]  # seconds and value
_NO_SAMPLES = msgspec.Raw(b"[]")
_LABELS = msgspec.json.Decoder(dict[str, str])
# A value comes as text, which a decoder that is not strict reads as a number.
_SAMPLES = msgspec.json.Decoder[_Samples | None](_Samples | None, strict=False)


class QueryReply(msgspec.Struct, Generic[_Data], rename="camel"):
    status: str
    data: _Data | None = None
    warnings: Any = None
    is_partial: Any = False  # VictoriaMetrics's word for it


class _Series(msgspec.Struct, gc=False):
    """Both parts stay text for now: known labels are never parsed, and samples as objects are ten times as large."""

    metric: msgspec.Raw
    values: msgspec.Raw = _NO_SAMPLES  # as for a native histogram


class Result(msgspec.Struct, rename="camel"):
    result_type: str
    result: list[_Series] | None = None


class Matrix(NamedTuple):
    """Samples, series after series, and each series' oldest first."""

    keys: list[int]  # each stands for a series' labels
    counts: list[int]
    seconds: Floats
    values: Floats
    labels: dict[int, dict[str, str]]  # by key; only of series that were not known


def read_matrix(result: Result, known: Container[int], salt: int) -> Matrix:
    keys, counts, labels = list[int](), list[int](), dict[int, dict[str, str]]()

    def samples_by_series() -> Iterator[_Samples]:
        for series in result.result or ():
            keys.append(key := hash((salt, bytes(series.metric))))
            if key not in known:
                labels[key] = _LABELS.decode(series.metric)
            samples = _samples(series.values) or []
            counts.append(len(samples))
            yield samples

    numbers = np.fromiter(chain.from_iterable(chain.from_iterable(samples_by_series())), np.float64)
    return Matrix(keys, counts, numbers[0::2], numbers[1::2], labels)


def _samples(text: msgspec.Raw) -> _Samples | None:
    try:
        return _SAMPLES.decode(text)
    except msgspec.ValidationError:  # the decoder takes no plus sign
        return _SAMPLES.decode(bytes(text).replace(b'"+Inf"', b'"Inf"'))

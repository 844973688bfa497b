"""pynvml's own code and constants, over a fake of the C library beneath it. No GPU has run this."""

import pynvml
import pytest

from collector.model.catalogue import Domain
from collector.sources.hosts import nvlink
from collector.sources.hosts.nvlink import Nvml

LINKS = 12


@pytest.fixture
def asked(monkeypatch, request):
    """A GPU with NVLink 3: link 1 is down, and link 2 has replays."""
    fields = []
    known = {
        pynvml.NVML_FI_DEV_NVLINK_GET_SPEED: lambda link: 25_000,
        pynvml.NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY: lambda link: 2**63 + 5 if link == 2 else 0,
        pynvml.NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX: lambda link: 3,
    }

    known |= getattr(request, "param", {})

    def link_state(handle, link, state):
        state._obj.value = link != 1
        return pynvml.NVML_SUCCESS if link < LINKS else pynvml.NVML_ERROR_INVALID_ARGUMENT

    def field_values(handle, count, values):
        for each in values._obj:
            fields.append(each.fieldId)
            if each.fieldId in known:
                each.valueType = pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG
                each.value.ullVal = known[each.fieldId](each.scopeId)
            else:
                each.nvmlReturn = pynvml.NVML_ERROR_NOT_SUPPORTED
        return pynvml.NVML_SUCCESS

    def gpu_count(count):
        count._obj.value = 2
        return pynvml.NVML_SUCCESS

    functions = {
        "nvmlDeviceGetCount_v2": gpu_count,
        "nvmlDeviceGetHandleByIndex_v2": lambda index, handle: pynvml.NVML_ERROR_GPU_IS_LOST * index.value,
        "nvmlDeviceGetNvLinkState": link_state,
        "nvmlDeviceGetFieldValues": field_values,
    }
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", functions.__getitem__)
    return fields


def test_each_link_that_the_gpu_has_is_a_scale_up_port(asked):
    nvml = Nvml(pynvml)
    assert nvml.gpus() == range(2)
    readings = nvml.read(0)
    assert [(each.port, each.domain) for each in readings] == [
        (f"gpu0/nvlink{n}", Domain.SCALE_UP) for n in range(LINKS)
    ]
    assert readings[1].values == {"oper_up": 0}
    assert readings[2].values == {"oper_up": 1, "speed_gbps": 200, "nvlink_replays": 2**63 + 5, "rx_bytes": 3072}


def test_unsupported_fields_are_asked_for_once(asked):
    nvml = Nvml(pynvml)
    first = nvml.read(0)
    asked.clear()
    assert nvml.read(0) == first and len(asked) == 3 * (LINKS - 1)


@pytest.mark.parametrize(
    "asked", [{289: lambda link: 700, 290: lambda link: 20, 219: lambda link: 4, 294: lambda link: 9}], indirect=True
)
def test_nvlink_5_gives_raw_errors_by_lane_and_says_that_it_sends_again(asked):
    expected = {"fec_corrected_bits_lane0": 700, "fec_corrected_bits_lane1": 20, "effective_errors": 4, "link_retry": 1}
    assert expected.items() <= Nvml(pynvml).read(0)[0].values.items()


def test_a_lost_gpu_is_an_error_and_not_a_gpu_without_links(asked):
    with pytest.raises(pynvml.NVMLError_GpuIsLost):
        Nvml(pynvml).read(1)


def test_the_library_knows_every_field_by_the_name_that_we_use():
    assert [field for field, *_ in nvlink._COUNTERS if not hasattr(pynvml, f"NVML_FI_DEV_NVLINK_{field}")] == []

import pytest
from pydantic import ValidationError

from tests.setting_fleet import NEW, OLD, USUAL, Judged, adapters, fleet, one

STORAGE = {f"gpu{n}": one("mlx5_4", board="MT_224", mtu=1500, firmware=OLD) for n in range(3)}


@pytest.mark.parametrize(
    ("devices", "expect", "blamed"),
    [
        (fleet(3), [{"settings": {"firmware": NEW}}], ["firmware gpu0 gpu1 gpu2"]),
        (fleet(3, gpu1=adapters(firmware=NEW)), [{"settings": {"firmware": NEW}}], ["firmware gpu0 gpu2"]),
        (fleet(3, gpu1=adapters(firmware=OLD)), [{"settings": {"firmware": [USUAL, OLD]}}], []),
        (fleet(3, gpu1=adapters(mtu=1500)), [{"device": "gpu1", "settings": {"mtu": 1500}}], []),
        (fleet(3, gpu1=adapters(mtu=1500)), [{"device": "gpu2", "settings": {"mtu": 9000}}], ["mtu gpu1"]),
        (fleet(3, **STORAGE), [{"settings": {"mtu": 9000}}, {"port": "mlx5_4", "settings": {"mtu": 1500}}], []),
        (fleet(3, **STORAGE), [{"where": {"board": "MT_838"}, "settings": {"firmware": USUAL}}], []),
        (fleet(1, leaf0={"swp1": {"mtu": 9216}}), [{"settings": {"mtu": 9000}}], []),
        (fleet(1, gpu0={"": {"gpu_driver": "550.90"}}), [{"settings": {"gpu_driver": "570.1"}}], ["gpu_driver gpu0"]),
        ({"gpu0": {"": {"gpu_driver": "1"}}}, [{"role": "host", "settings": {"gpu_driver": "2"}}], ["gpu_driver gpu0"]),
        ({"gpu0": adapters(mtu=None, active_mtu=1024)}, [{"settings": {"mtu": 9000}}], ["active_mtu gpu0"]),
        ({"gpu0": adapters(mtu=None, active_mtu=4096)}, [{"settings": {"mtu": 9000}}], []),
    ],
)
def test_an_expectation_stands_in_place_of_the_majority_where_it_selects(devices, expect, blamed):
    assert Judged(devices, expect).blamed == blamed


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"settings": {"firmwear": "1"}}, "did you mean firmware"),
        ({"settings": {"gpu_driver": 550.90}}, "in quotes"),
        ({"settings": {"mtu": "jumbo"}}, "not a whole number"),
        ({"settings": {"mtu": None}}, "nothing after it"),
        ({"settings": {"board": "MT_838"}}, "only describes"),
        ({"device": "gpu1"}, "settings"),
    ],
)
def test_a_bad_expectation_is_refused_with_its_cause(entry, message):
    with pytest.raises(ValidationError, match=message):
        Judged({}, [entry])

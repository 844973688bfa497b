from collector.model.repairs import Repair
from collector.store.repairs import repair_event
from tests.rig import START


def verified(identity, device, peer=None, at=START):
    return Repair(identity, device, "swp1", "cleaned", at, peer, peer and "eth0", status="verified", decided_at=at)


def commit(bench, *repairs):
    bench.collector.run(bench.side.ledger.commit(map(repair_event, repairs)))


def test_a_check_touches_no_repair_of_another_device(bench, monkeypatch):
    bench.run(20)
    commit(bench, *(verified(f"r{number}", f"far{number}") for number in range(2000)), verified("own", "gpu0"))
    assert bench.get("check", node="gpu0")["status"] == "healthy"
    touched = set()

    def counted(repair, name):
        touched.add(object.__getattribute__(repair, "id"))
        return object.__getattribute__(repair, name)

    bench.collector.run(bench.side.repairs._lock.acquire())  # or a review could look at them meanwhile
    monkeypatch.setattr(Repair, "__getattribute__", counted)
    assert bench.get("check", node="gpu0")["verified"]
    assert touched == {"own"}


def test_repairs_are_found_by_either_end_and_any_spelling_until_they_expire(bench):
    def found(*devices):
        return [repair.id for repair in bench.side.repairs.of(devices)]

    assert found("gpu7") == []
    commit(bench, verified("late", "gpu7.east.example", at=START + 9), verified("early", "leaf9", "GPU7"))
    assert found("gpu7", "leaf9") == found("gpu7.east.example") == ["early", "late"]
    assert found("gpu7.west.example") == ["early"]
    bench.side.ledger.store.expire(START + 1)
    assert found("gpu7") == ["late"]

from collector.engine.fabric.setting_columns import SettingColumn


def test_a_setting_that_keeps_changing_takes_bounded_room_and_disturbs_no_other_port():
    column = SettingColumn("mtu", 200)
    column.set(0, "9000")
    for value in range(2000):
        column.set(1, str(value))
    assert len(column.texts) <= 401
    assert [column.text(at) for at in range(3)] == ["9000", "1999", ""]
    assert column.numbers[:2].tolist() == [9000, 1999]

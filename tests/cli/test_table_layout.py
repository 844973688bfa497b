import sys

from collector.cli.output import print_table


def test_columns_line_up_around_wide_characters_and_cells_of_several_lines(capsys):
    print_table(("Name", "Note", "N"), [("東京", "one\ntwo", 1), ("a\x1b", None, 22)])
    assert capsys.readouterr().out.splitlines() == [
        "Name    Note   N",
        "─" * 17,
        "東京    one    1",
        "        two",
        "a\\x1b          22",
    ]


def test_a_terminal_folds_the_widest_column_and_loses_nothing(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("TERM", "xterm")
    print_table(("Name", "Note"), [("leaf1", "clean both connectors " + "x" * 14)])
    assert capsys.readouterr().out.splitlines()[2:] == [
        "leaf1   clean both",
        "        connectors",
        "        xxxxxxxxxxxx",
        "        xx",
    ]

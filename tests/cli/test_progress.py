from mismatch_audit.cli.progress import Terminal


def test_a_terminal_wraps_between_words_and_a_log_not_at_all(monkeypatch, capsys):
    text = f"Files such as {'deep/' * 12}a-1.png were taken as masks. If they are images, pass --masks none."
    monkeypatch.setenv("COLUMNS", "40")
    Terminal().say(text)
    assert capsys.readouterr().err == f"{text}\n"

    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    Terminal().say(text)
    lines = capsys.readouterr().err.splitlines()
    assert " ".join(lines) == text
    assert [line for line in lines if len(line) > 40] == [f"{'deep/' * 12}a-1.png"]

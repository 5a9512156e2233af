"""The progress bar of `Tuner.run` shows on a terminal, and nowhere else."""

import io
from contextlib import redirect_stderr

import pytest
from simulated import bowl, tuner


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written_to(stream, **options):
    with redirect_stderr(stream):
        tuner().run(bowl, 2, **options)
    return stream.getvalue()


def test_a_terminal_shows_the_count_and_the_last_reading():
    text = written_to(Terminal())
    assert "2/2" in text
    assert "y=" in text


@pytest.mark.parametrize(("stream", "progress"), [(io.StringIO, True), (Terminal, False)])
def test_no_bar_is_written_to_a_file_or_against_the_users_wish(stream, progress):
    lines = written_to(stream(), progress=progress).splitlines()
    assert all(line.startswith("Warning: ") for line in lines)

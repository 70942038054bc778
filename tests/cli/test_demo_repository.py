import subprocess

from perfdb.cli.demo_repository import QUIET_NIGHTS, History


def test_the_demo_plants_one_slow_commit_within_its_busy_day(tmp_path):
    history = History(tmp_path / "repo")
    nights = [night for _, night in zip(range(QUIET_NIGHTS + 2), history.nights(), strict=False)]

    def git(*arguments):
        return subprocess.check_output(["git", "-C", history.folder, *arguments], text=True).split()

    assert len(git("rev-list", "HEAD")) == 29
    assert git("log", "--format=%H", "-Sscores.sort") == [history.culprit]
    assert history.culprit in git("rev-list", f"{nights[-3]}..{nights[-2]}")

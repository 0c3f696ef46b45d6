"""The README's examples, run as they are written on generated clouds, and the links of the whole manual."""

import re
import shlex
from pathlib import Path

from viewpcgc.app.cli import COMMANDS
from viewpcgc.codec.files import read_cloud

ROOT = Path(__file__).resolve().parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)


def test_the_commands_run(cli, write_shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [shlex.split(line, comments=True) for line in "".join(blocks("sh")).splitlines()]
    # Without a command it opens the window, which has its own tests.
    commands = [words[1:] for words in lines if words[1:] and words[0] == "viewpcgc" and words[1] in COMMANDS]
    assert {"encode", "decode"} <= {words[0] for words in commands}
    for words in commands:
        if not (source := Path(words[1])).exists():
            write_shell(source if source.suffix else source / "frame.ply", 24)
        status, _, error = cli(*words)
        assert status == 0, (words, error)
        assert "-o" not in words or Path(words[words.index("-o") + 1]).exists()


def test_the_python_runs(write_shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points = read_cloud(write_shell(Path("scan.ply"))).points
    names = {"points": points}
    exec("\n".join(blocks("python")), names)
    assert isinstance(names["data"], bytes) and 0.8 <= len(names["points"]) / len(points) <= 1.25


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_links_resolve():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, file, anchor)

import json

import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ask(cli):
    """The JSON result of a command that must succeed."""

    def run(*arguments):
        status, output, error = cli(*arguments, "--json")
        assert (status, error) == (0, "")
        return json.loads(output)

    return run


@pytest.fixture
def restore(ask):
    """Codes a file losslessly and decodes it to `output`. Gives what that left out."""

    def run(source, output, *options):
        ask("encode", source, "-o", "coded.vpc", "-f", "--lossless", *options)
        return ask("decode", "coded.vpc", "-o", output, "-f")["left_out"]

    return run


@pytest.fixture
def refusal(cli):
    """The one line with which a file is refused, which names it."""

    def run(name, *options):
        status, output, error = cli("encode", name, *options)
        assert (status, output, error.count("\n")) == (1, "", 1) and error.startswith(f"viewpcgc: {name}: ")
        return error

    return run

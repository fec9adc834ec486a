"""What `--help` says."""

import shlex

import pytest

from streamcorrect import Settings
from streamcorrect.cli.examples import EXAMPLES, OVERVIEW
from streamcorrect.cli.flags import read_settings
from streamcorrect.cli.main import parser_for
from tests.test_settings import imported_by

LINES = [f"{command} {line}" for command, examples in EXAMPLES.items() for line in examples]


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        parser_for("".join(command)).parse_args([*command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("line", LINES + [line for line in OVERVIEW if "--help" not in line])
def test_each_example_is_accepted(line):
    arguments = shlex.split(line)
    options = parser_for(arguments[0]).parse_args(arguments)
    assert options.run.__module__ == f"streamcorrect.cli.{arguments[0]}"
    assert "config" not in options or read_settings(options)


@pytest.mark.parametrize("command", [[], *([name] for name in EXAMPLES)], ids=str)
def test_help_opens_with_examples(command, capsys):
    assert "examples:" in help_of(capsys, *command).splitlines()[:7]


def test_every_setting_has_a_flag_and_research_comes_last(capsys):
    everyday, research = help_of(capsys, "correct").split("\nresearch:\n")
    missing = [name for name in Settings.model_fields if f"  --{name.replace('_', '-')}" not in everyday + research]
    assert missing == ["range", "key"]
    assert "--stabilise" in everyday and "--detector" in research and "--detector" not in everyday


@pytest.mark.parametrize(("arguments", "heavy"), [([], {"numpy", "av", "pydantic"}), (["correct"], {"numpy", "av"})])
def test_help_imports_nothing_heavy(arguments, heavy):
    script = "from streamcorrect.cli.main import main\n"
    script += f"with contextlib.suppress(SystemExit): main({[*arguments, '--help']})"
    assert not imported_by(script) & heavy

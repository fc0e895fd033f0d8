"""Options in titled sections. Help prints them so, and a command picks out each section's values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from shrinkwise.files import Role

Given = dict[str, Any]
"""The options that the user gave, under their Python names."""


class Option(click.Option):
    """An option that names a column says what that must hold. With the metavar X, it may be a number too."""

    def __init__(self, flags: str, metavar: str | None, text: str, role: Role | None = None, **more: Any):
        text += " Repeat for more." if more.get("multiple") else ""
        super().__init__(flags.split(), metavar=metavar, help=text, **more)
        self.role = role


def switch(flags: str, text: str) -> Option:
    return Option(flags, None, text, is_flag=True)


def output(flags: str, text: str) -> Option:
    return Option(flags, "PATH", text, type=OUTPUT_PATH)


INPUT_PATH = click.Path(exists=True, allow_dash=True, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, readable=False, path_type=Path)


class Section:
    def __init__(self, title: str, *options: Option) -> None:
        self.title, self.options = title, {str(option.name): option for option in options}

    def only(self, *names: str) -> "Section":
        return self.without(*self.options.keys() - names)

    def without(self, *names: str) -> "Section":
        return Section(self.title, *(option for name, option in self.options.items() if name not in names))

    def replacing(self, new: Option) -> "Section":
        return Section(self.title, *self.options.values(), new)


class SectionedCommand(click.Command):
    def __init__(self, name: str, sections: Sequence[Section], params: list[Any], **more: Any) -> None:
        options = [option for section in sections for option in section.options.values()]
        super().__init__(name, params=[*params, *options], **more)
        self.sections = sections

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for section in self.sections:
            with formatter.section(section.title):
                records = (option.get_help_record(context) for option in section.options.values())
                formatter.write_dl(list(filter(None, records)))


def picked(given: Given, *sections: Section) -> Given:
    return {name: given[name] for section in sections for name in section.options if name in given}


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"

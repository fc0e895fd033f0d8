"""Options in titled sections. Help prints them so, and a command gets each section as one dict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

Given = dict[str, Any]
"""The options of one section that the user gave, under their Python names."""


@dataclass(frozen=True)
class Section:
    # The command's parameter. Sections may share one.
    key: str
    title: str
    options: Sequence[click.Option]

    def only(self, *names: str) -> "Section":
        return replace(self, options=[option for option in self.options if option.name in names])

    def without(self, *names: str) -> "Section":
        return replace(self, options=[option for option in self.options if option.name not in names])

    def replacing(self, new: click.Option) -> "Section":
        return replace(self, options=[new if option.name == new.name else option for option in self.options])


class SectionedCommand(click.Command):
    sections: Sequence[Section]

    def invoke(self, context: click.Context) -> Any:
        gathered: dict[str, Given] = {section.key: {} for section in self.sections}
        for section in self.sections:
            for name in (str(option.name) for option in section.options):
                value = context.params.pop(name)
                if value is not None and value is not False and value != ():
                    gathered[section.key][name] = value
        context.params.update(gathered)
        return super().invoke(context)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for section in self.sections:
            with formatter.section(section.title):
                records = (option.get_help_record(context) for option in section.options)
                formatter.write_dl(list(filter(None, records)))


def command(*sections: Section) -> Callable[[Callable[..., None]], click.Command]:
    def decorate(function: Callable[..., None]) -> click.Command:
        options = [option for section in sections for option in section.options]
        made = click.command(cls=SectionedCommand, params=options)(function)
        made.sections = sections
        return made

    return decorate


def option(flags: str, metavar: str | None, description: str, **settings: Any) -> click.Option:
    return click.Option(flags.split(), metavar=metavar, help=description, **settings)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"

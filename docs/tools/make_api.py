"""Write the API reference in `docs/api` from the public names' signatures and Google-style docstrings.

A name is public if its package lists it in `__all__`. Signatures leave out annotations, so that the text is the same
under every version of Python.

    python docs/tools/make_api.py
"""

import dataclasses
import functools
import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parents[1] / "api"
WIDTH = 120
INTRO = """# API reference

These pages describe every public function, class and method, with one page for each package. After
`import fairjax as fj`, the name `fit` on the page of `fairjax.triathlon` is `fj.triathlon.fit`. Square brackets in a
description give an array's axes, so draws [chain, draw] have a row for each chain and a column for each draw.

Some conventions hold throughout. `level` is the probability inside an interval, so 0.9 gives the 5% and 95% quantiles.
A column whose name ends in `_s` is in seconds, and SD stands for standard deviation. Distances and durations are given
as text with their units, such as `"10km"` and `"2h30m"`. `hints` takes a [`Hints`](fairjax.md#class-hints).

The pure JAX functions in each `core` package are listed with [the triathlon](../guides/fair-distances.md) and
[the mixed](../guides/mixed.md) models.

`python docs/tools/make_api.py` writes these pages from the docstrings, which `help` also shows.
"""
PACKAGES = {
    "fairjax": "Reading results, opening saved fits, sampling a model of your own, and the errors.",
    "fairjax.triathlon": "Fair triathlon distances, and the audit of a race.",
    "fairjax.effects": "The effect of a shoe or another treatment on race times.",
    "fairjax.pacing": "Projected finish times, and live timing.",
    "fairjax.handicap": "A club's handicaps and start lists.",
    "fairjax.mixed": "Mixed models from formulas.",
    "fairjax.gallery": "The studies' models as plain NumPyro functions.",
    "fairjax.batch": "Many fits as one job.",
    "fairjax.inference": "The samplers, their diagnostics, and the methods that all fits share.",
    "fairjax.devices": "The devices in use, and jobs on several hosts.",
    "fairjax.datasets": "Public data sets.",
}
# The public names of the modules that have no `__all__`.
EXPORTS = {"fairjax.devices": ["join", "in_use"], "fairjax.datasets": ["vaporfly", "boston", "fetch"]}
# Members that only the package itself has a use for.
INTERNAL = {"answer", "ask", "cells", "check", "describe", "entrants", "estimate", "figures", "given", "of", "page"}
INTERNAL |= {"page_figures", "profile", "record", "require_sampled", "require_size", "restore", "roles", "settings"}
INTERNAL |= {"shifted", "source_of", "take", "unit", "view", "with_at_most"}
# The same for one class's member, where another class may have a public one of that name.
INTERNAL |= {f"Live.{name}" for name in ("at", "chance", "columns", "due", "field", "mat", "usual_time")}
INTERNAL |= {"EffectsFit.design", "HandicapFit.design", "HierarchicalFit.growth", "Hints.numbered"}
INTERNAL |= {"Live.overdue_rows", "Options.superchains", "PacingFit.read"}
# These only raise an error that names the right model.
INTERNAL |= {"HierarchicalFit.curves", "TriathlonFit.course", "TriathlonFit.design"}
# A user receives a class whose name ends like this, and never calls it.
RECEIVED = ("Fit", "Fits", "Audit", "Comparison", "Live", "Samples", "Diagnostics", "Error", "Warning")
# After one of these words, a name in backticks is part of some data and not a function.
NOT_CODE = ("column ", "group ", "under ")
PROPERTIES = (property, functools.cached_property)
SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Warns):\n((?:(?: {4}.*)?\n)*)", re.MULTILINE)
CODE = re.compile(r"`([^`]+)`")


class Entry(NamedTuple):
    """A public function, class or member: its package, its name within that, the object, and the class that has it."""

    package: str
    name: str
    value: Any
    owner: type | None = None

    @property
    def heading(self) -> str:
        """The heading, in which `class` keeps the anchors of `audit` and `Audit` apart."""
        return f"class {self.name}" if inspect.isclass(self.value) else self.name

    def link(self, text: str, package: str) -> str:
        """Return a link to this entry from a package's page."""
        file = "" if package == self.package else file_name(self.package)
        anchor = self.heading.lower().replace(".", "").replace(" ", "-")
        return f"[`{text}`]({file}#{anchor})"


def file_name(package: str) -> str:
    """Return the name of a package's page."""
    return f"{package.rpartition('.')[2]}.md"


def exported(package: str) -> dict[str, Any]:
    """Return a package's public functions and then its classes, by name."""
    module = import_module(package)
    values = {name: getattr(module, name) for name in EXPORTS.get(package) or module.__all__}
    names = [name for name, value in values.items() if callable(value)]
    return {name: values[name] for name in sorted(names, key=lambda name: (name[0].isupper(), name != "fit"))}


def members(owner: type) -> dict[str, Any]:
    """Return a class's public methods and properties, less those that it inherits from a public class."""
    public = [value for package in PACKAGES for value in exported(package).values()]
    elsewhere = {base for parent in owner.__mro__[1:] if parent in public for base in parent.__mro__}
    bases = [base for base in owner.__mro__ if base not in elsewhere and base.__module__.startswith("fairjax")]
    names = [name for base in bases for name in vars(base) if name[0] != "_"]
    shown = [name for name in names if INTERNAL.isdisjoint([name, f"{owner.__name__}.{name}"])]
    held = {name: inspect.getattr_static(owner, name) for name in shown}
    return {
        name: getattr(owner, name)
        for name, value in held.items()
        if inspect.isfunction(value) or isinstance(value, (*PROPERTIES, classmethod, staticmethod))
    }


@functools.cache
def entries() -> dict[str, Entry]:
    """Return every entry in the order of the pages, by its full name. A class is described on one page only."""
    found: dict[str, Entry] = {}
    for package in PACKAGES:
        for name, value in exported(package).items():
            if entry_of(value, found):
                continue
            found[f"{package}.{name}"] = Entry(package, name, value)
            for member, held in members(value).items() if inspect.isclass(value) else ():
                found[f"{package}.{name}.{member}"] = Entry(package, f"{name}.{member}", held, value)
    return found


def entry_of(value: Any, among: Mapping[str, Entry]) -> Entry | None:
    """Return the entry that describes a function or a class, if there is one."""
    return next((entry for entry in among.values() if entry.value is value), None)


def parents(owner: type) -> list[Entry]:
    """Return the public classes from which a class inherits, nearest first."""
    return [entry for base in owner.__mro__[1:] if (entry := entry_of(base, entries()))]


def overridden(entry: Entry) -> list[Entry]:
    """Return the members of public classes that a member overrides."""
    member = entry.name.rpartition(".")[2]
    names = [f"{parent.package}.{parent.name}.{member}" for parent in parents(entry.owner)] if entry.owner else []
    return [entries()[name] for name in names if name in entries()]


def resolve(name: str, context: Entry) -> Entry | None:
    """Return the entry that a name means in another's docstring, unless it is that entry or one of its arguments."""
    if name in (parameter.name for parameter in parameters(context)):
        return None
    owner = context.value if inspect.isclass(context.value) else context.owner
    classes = [entry_of(owner, entries()), *parents(owner)] if owner else []
    scopes = [*(f"{each.package}.{each.name}." for each in classes if each), f"{context.package}.", "fairjax.", ""]
    scopes += ["fairjax.inference."] * name[0].isupper()
    found = next((entries()[scope + name] for scope in scopes if scope + name in entries()), None)
    return None if found is context else found


def parse(entry: Entry) -> tuple[str, dict[str, str]]:
    """Return an entry's description, and its docstring's sections by title. A member may inherit its docstring."""
    member = entry.name.rpartition(".")[2]
    inherited = [vars(base)[member] for base in entry.owner.__mro__ if member in vars(base)] if entry.owner else []
    text = next((each.__doc__ for each in [entry.value, *inherited] if each.__doc__), "")
    text = inspect.cleandoc(text) + "\n"
    return SECTION.sub("", text).strip(), {title: textwrap.dedent(body) for title, body in SECTION.findall(text)}


def items(section: str) -> Iterator[tuple[list[str], str]]:
    """Yield the names and the meaning of each item of a section, as in `chains, draws: As for sample.`."""
    for names, meaning in re.findall(r"^(\S[^:]*):(.*(?:\n .*)*)", section, re.MULTILINE):
        yield names.split(", "), meaning


def parameters(entry: Entry) -> list[inspect.Parameter]:
    """Return the arguments that a user passes to an entry."""
    if not is_called(entry):
        return []
    return [each for each in inspect.signature(entry.value).parameters.values() if each.name != "self"]


def is_called(entry: Entry) -> bool:
    """Whether a user calls the entry, which is not so of a property or a result's class."""
    return callable(entry.value) and not entry.name.endswith(RECEIVED)


def default_text(entry: Entry, parameter: inspect.Parameter) -> str:
    """Return a default as a user would write it, or `...` for one that is worked out at the call."""
    default = parameter.default
    if inspect.isclass(entry.value) and dataclasses.is_dataclass(entry.value):
        factory = entry.value.__dataclass_fields__[parameter.name].default_factory
        if factory is not dataclasses.MISSING:
            return repr(factory()) if factory in (dict, list) else "..."
    if isinstance(default, Mapping):
        default = dict(default)
    if isinstance(default, str | float | int | dict | None) or type(default) is tuple:
        return repr(default).replace("'", '"')
    if dataclasses.is_dataclass(default) and default == type(default)():
        return f"{type(default).__name__}()"
    return "..."


def signature(entry: Entry) -> str:
    """Return how an entry is called, on one line if that is short and otherwise with an argument to a line."""
    parts, starred = [], False
    for each in parameters(entry):
        if each.kind is each.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        parts.append(stars + each.name + ("" if each.default is each.empty else f"={default_text(entry, each)}"))
    name = entry.name if entry.owner else f"{entry.package}.{entry.name}"
    line = f"{name}({', '.join(parts)})"
    return line if len(line) <= 80 else "\n".join([f"{name}(", *(f"    {part}," for part in parts), ")"])


def explained(entry: Entry) -> set[str]:
    """Return the names that an entry's own docstring lists, or puts in backticks."""
    description, sections = parse(entry)
    listed = [name for title in ("Args", "Attributes") for names, _ in items(sections.get(title, "")) for name in names]
    quoted = CODE.findall(" ".join([description, *sections.values()]))
    return {re.split(r"[=\[]", name.lstrip("*"))[0] for name in listed + quoted}


def source(entry: Entry, argument: inspect.Parameter, seen: tuple[str, ...] = ()) -> Entry | None:
    """Return the entry that explains an argument: its own, a method that it overrides, or a function that it names."""
    if argument.name in explained(entry):
        return entry
    named = [found for name in CODE.findall(parse(entry)[0]) if (found := resolve(name, entry))]
    for other in [*overridden(entry), *named]:
        theirs = {each.name: each for each in parameters(other)}
        if theirs and argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
            return other
        follow = argument.name in theirs and other.name not in seen
        if follow and (found := source(other, theirs[argument.name], (*seen, entry.name))):
            return found
    return None


def undocumented() -> list[str]:
    """Return each public argument that no docstring explains, as in `fairjax.load(path)`."""
    return [
        f"{name}({argument.name})"
        for name, entry in entries().items()
        for argument in parameters(entry)
        if source(entry, argument) is None
    ]


def inline(text: str, entry: Entry | None) -> str:
    """Return a docstring's prose as Markdown, with links from the public names in backticks."""
    pieces = CODE.split(" ".join(text.split()))
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            pieces[index] = re.sub(r"[*$]|(?<=\])\(", r"\\\g<0>", piece).replace("<", "&lt;")
        elif entry and not pieces[index - 1].endswith(NOT_CODE) and (target := resolve(piece, entry)):
            pieces[index] = target.link(piece, entry.package) if callable(target.value) else f"`{piece}`"
        else:
            pieces[index] = f"`{piece}`"
    return "".join(pieces)


def wrap(text: str, marker: str = "") -> str:
    """Wrap a paragraph or an item of a list. No line starts with a sign or a number that would open a new block."""
    joined = re.sub(r" (?=[-+>#=]|\d+[.)] )", "\0", text)
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    lines = textwrap.fill(joined, WIDTH, initial_indent=marker, subsequent_indent=" " * len(marker), **options)
    return lines.replace("\0", " ")


def paragraphs(text: str, entry: Entry | None = None) -> Iterator[str]:
    """Yield a description's blocks as Markdown. An indented one is kept as it is written."""
    for block in filter(None, re.split(r"\n{2,}", text.strip("\n"))):
        if block.startswith(" "):
            yield f"```text\n{textwrap.dedent(block)}\n```"
        elif block.startswith("- "):
            yield "\n".join(wrap(inline(item, entry), "- ") for item in re.split(r"(?m)^- ", block)[1:])
        else:
            yield wrap(inline(block, entry))


def quote(names: list[str]) -> str:
    """Return names as code, with commas between them."""
    return ", ".join(f"`{name}`" for name in names)


def blocks(entry: Entry) -> Iterator[str]:
    """Yield the Markdown blocks of one entry."""
    description, sections = parse(entry)
    yield f"{'###' if entry.owner else '##'} {entry.heading}"
    if is_called(entry):
        yield f"```py\n{signature(entry)}\n```"
    yield from paragraphs(f"Property. {description}" if isinstance(entry.value, PROPERTIES) else description, entry)
    if inspect.isclass(entry.value) and (bases := parents(entry.value)):
        links = " and ".join(base.link(base.name, entry.package) for base in bases)
        yield wrap(f"It also has the attributes and methods of {links}.")

    elsewhere: dict[str, list[str]] = {}
    for argument in parameters(entry):
        if (other := source(entry, argument)) and other is not entry:
            elsewhere.setdefault(other.link(other.name, entry.package), []).append(argument.name)
    for title in ("Args", "Attributes", "Returns", "Yields", "Raises", "Warns"):
        body = sections.get(title, "")
        if title in ("Returns", "Yields"):
            content = list(paragraphs(body, entry))
        else:
            lines = [f"{quote(names)}: {inline(meaning, entry)}" for names, meaning in items(body)]
            lines += [f"{quote(names)}: As for {link}." for link, names in elsewhere.items() if title == "Args"]
            content = ["\n".join(wrap(line, "- ") for line in lines)] if lines else []
        if content:
            yield from [f"**{'Arguments' if title == 'Args' else title}**", *content]


def page(package: str) -> str:
    """Return a package's page."""
    parts = [f"# {package}", *paragraphs(inspect.cleandoc(import_module(package).__doc__ or ""))]
    described = {name: entry_of(value, entries()) for name, value in exported(package).items()}
    parts.append(
        wrap(f"Contents: {', '.join(entry.link(name, package) for name, entry in described.items() if entry)}.")
    )
    parts += [block for entry in entries().values() if entry.package == package for block in blocks(entry)]
    return "\n\n".join(parts) + "\n"


def pages() -> dict[Path, str]:
    """Return the text of the index and of each package's page, by path."""
    rows = [f"| [`{package}`]({file_name(package)}) | {purpose} |" for package, purpose in PACKAGES.items()]
    index = "\n".join([INTRO, "| package | contents |", "| --- | --- |", *rows, ""])
    return {FOLDER / "index.md": index} | {FOLDER / file_name(package): page(package) for package in PACKAGES}


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, encoding="utf-8", newline="\n")

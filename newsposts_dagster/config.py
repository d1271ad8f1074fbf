"""`newsposts.yaml`: the settings that each part owns, composed into one model."""

import io
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, Self

from dotenv import dotenv_values
from pydantic import Field, IPvAnyAddress, PrivateAttr, model_validator

from newsposts_dagster.core.bounded_yaml import MAX_BYTES
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import decode, read_up_to
from newsposts_dagster.core.general_settings import Editor, General
from newsposts_dagster.core.newsrooms import MAIN, NAME_RULE, is_valid_name
from newsposts_dagster.core.settings import BaseUrl, Settings, WebUrl, as_switch, invalid, suggest
from newsposts_dagster.core.yaml_file import SettingsFile, read_settings
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.drafting.settings import DraftingSettings, prompts_folder
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.rules.polling import USUAL
from newsposts_dagster.store.retention import RetentionSettings
from newsposts_dagster.triage.settings import TriageSettings

CONFIG_FILE = "newsposts.yaml"
ENV_FILE = ".env"
LARGEST_ENV_FILE = 100_000
MOST_NEWSROOMS = 100
NOT_INHERITED = ("sources", "channels")
WHOLE_HOME = ("desk", "dagster_url", "public_url", "newsrooms")  # keys that a newsroom cannot have for itself


class DeskSettings(Settings):
    listen: IPvAnyAddress = Field(
        IPv4Address("127.0.0.1"), description="The address that the desk binds to when `up` starts. 0.0.0.0 is all."
    )


class Config(IngestSettings, RetentionSettings, TriageSettings, DraftingSettings, ReviewSettings, DigestSettings):
    """One newsroom's settings. The file's top level is main's, and holds the others'."""

    heartbeat_url: WebUrl | None = Field(None, description="Requested after each poll that succeeds, for a monitor.")
    desk: DeskSettings = Field(default_factory=DeskSettings, description="The editors' web desk.")
    dagster_url: BaseUrl | None = Field(
        None, description="Where others reach Dagster's UI. Alerts link there. Default: where `up` starts it."
    )
    newsrooms: dict[str, "Config"] = Field(
        {},
        description="Further titles, by name. Each takes the keys of the top level, and inherits all but "
        "`sources` and `channels`. See [newsrooms](newsrooms.md).",
    )

    _newsroom: str = PrivateAttr(MAIN)
    _has_left: bool = PrivateAttr(False)

    def left_behind(self, newsroom: str) -> "Config":
        """Asked of the top level, for a newsroom that is stored but no longer in the config."""
        config = Config(editors=self.everyone, timezone=self.timezone)
        config._newsroom, config._has_left = newsroom, True
        return config

    @property
    def has_left(self) -> bool:
        """Then nothing says who its editors were, or what it reserved."""
        return self._has_left

    @property
    def newsroom(self) -> str:
        return self._newsroom

    @property
    def has_newsrooms(self) -> bool:
        """False for a home with one title, whose users never meet the word."""
        return bool(self.newsrooms) or self.newsroom != MAIN or self.has_left

    def labelled(self, text: str) -> str:
        return f"{self.newsroom}: {text}" if self.has_newsrooms else text

    @property
    def all_newsrooms(self) -> dict[str, "Config"]:
        """Asked of the top level. Main is left out if it only holds what the others inherit."""
        return ({MAIN: self} if self.sources or self.channels or not self.newsrooms else {}) | self.newsrooms

    @property
    def everyone(self) -> list[Editor]:
        """Asked of the top level: the editors of any newsroom, once each. Roles are in each newsroom's `editors`."""
        lists = (config.editors for config in (self, *self.newsrooms.values()))
        return list({editor.name: editor for editors in lists for editor in editors}.values())

    @property
    def slowest_poll(self) -> timedelta:
        """A monitor takes a long gap between polls for an outage."""
        return USUAL if self.heartbeat_url else super().slowest_poll

    @property
    def prompt_folders(self) -> list[Path]:
        own = [prompts_folder(self.home, self.newsroom)] if self.home else []
        return [*own, *super().prompt_folders]

    def with_editors(self, editors: Mapping[str, Sequence[Editor]]) -> Self:
        """`editors` is by newsroom."""
        others = {name: config.with_editors(editors) for name, config in self.newsrooms.items()}
        return self.model_copy(update={"editors": list(editors.get(self.newsroom, ())), "newsrooms": others})

    def at_home(self, home: Path) -> Self:
        others = {name: config.at_home(home) for name, config in self.newsrooms.items()}
        return super().at_home(home).model_copy(update={"newsrooms": others})

    @model_validator(mode="after")
    def _channels_name_real_sources(self) -> "Config":
        # A source that a rule names by its whole address keeps that name, token and all.
        written = {name for channel in self.channels.values() for name in channel.sources or ()}
        if unknown := written.union(self.review.senior_for.sources) - self.named_sources.keys():
            self.sources[:] = [s.named(s.plain_label) if s.plain_label in unknown else s for s in self.sources]
        names = self.named_sources
        for name, channel in self.channels.items():
            for source in channel.sources or ():
                if source not in names:
                    fault = f'no source is named "{source}"; {suggest(source, names)}'
                    raise invalid(fault, "channels", name, "sources")
        return self


def _merged(inherited: Any, own: Any) -> Any:
    """A mapping merges key by key, and `off` in its place does without it. Any other value is replaced whole."""
    if not (isinstance(inherited, dict) and isinstance(own, dict)):
        return inherited if own is None else own
    off = {key for key in own if isinstance(inherited.get(key), dict) and as_switch(own[key]) is False}
    return {key: _merged(inherited.get(key), own.get(key)) for key in inherited | own if key not in off}


def _sections(file: SettingsFile) -> dict[str, dict[str, Any]]:
    """What is written under `newsrooms`."""
    sections = (file.values.get("newsrooms") if isinstance(file.values, dict) else None) or {}
    if not isinstance(sections, dict):
        raise file.fault(("newsrooms",), "must give each newsroom's name as a key, with its settings under it")
    if len(sections) > MOST_NEWSROOMS:
        raise file.fault(("newsrooms",), f"has more than the limit of {MOST_NEWSROOMS}")
    alike: dict[str, str] = {}
    for name, own in sections.items():
        place = ("newsrooms", name)
        if name == MAIN:
            raise file.fault(place, f'"{MAIN}" is the top level of this file; move these keys there, or rename it')
        if not is_valid_name(name):
            raise file.fault(place, NAME_RULE)
        if (twin := alike.setdefault(name.replace("-", "_"), name)) != name:
            raise file.fault(place, f'is too like "{twin}"; rename one')
        if not isinstance(own, dict | None):
            raise file.fault(place, "must be a set of `key: value` lines")
        if shared := [key for key in WHOLE_HOME if key in (own or {})]:
            raise file.fault((*place, shared[0]), "is the same for every newsroom; move it to the top level")
    return {name: own or {} for name, own in sections.items()}


def _check_editors(file: SettingsFile, top: General, others: Mapping[str, Config], own: Sequence[str]) -> None:
    """One sign-in and one Slack app serve all newsrooms, so a name must be one person. `own` list their own editors."""
    names = [MAIN, *others]
    lists = {("editors",): top.editors} | {("newsrooms", name, "editors"): others[name].editors for name in own}
    seen: list[Editor] = []
    for place, editors in lists.items():
        for index, editor in enumerate(editors):
            if editor.newsrooms and place != ("editors",):
                raise file.fault((*place, index, "newsrooms"), "has no meaning in a newsroom's own list; remove it")
            if unknown := [name for name in editor.newsrooms or () if name not in names]:
                fault = f'no newsroom is named "{unknown[0]}"; {suggest(unknown[0], names)}'
                raise file.fault((*place, index, "newsrooms"), fault)
            for name in set(editor.newsrooms or ()).intersection(own):
                if all(each.name != editor.name for each in others[name].editors):
                    fault = f'"{name}" has its own `editors`; list "{editor.name}" there too'
                    raise file.fault((*place, index, "newsrooms"), fault)
            for other in seen:
                if other.name == editor.name and (other.slack, other.email) != (editor.slack, editor.email):
                    raise file.fault((*place, index), f'"{editor.name}" needs the same `slack` and `email` everywhere')
                if other.name != editor.name and editor.slack and other.slack == editor.slack:
                    raise file.fault((*place, index, "slack"), f'is the Slack id of "{other.name}" too')
        seen += editors


def _check_senior_for(file: SettingsFile, configs: Mapping[tuple[str, ...], Config]) -> None:
    """A misspelt name would reserve nothing. An inherited one need only be known in some newsroom that inherits it."""
    own = {place: {"sources": c.named_sources.keys(), "channels": c.channels.keys()} for place, c in configs.items()}
    for place, config in configs.items():
        rules, applies = config.review.senior_for, False
        for key, known in own[place].items():
            for name in getattr(rules, key):
                sharing = [other for other, each in configs.items() if name in getattr(each.review.senior_for, key)]
                if not any(name in own[other][key] for other in sharing):
                    fault = f'no {key[:-1]} is named "{name}"; {suggest(name, known)}'
                    raise file.fault((*place, "review", "senior_for", key), fault)
                applies |= name in known
        if config.channels and (applies or rules.words or rules.categories) and not config.with_role("senior"):
            fault = "nobody could approve what this reserves; give an editor `role: senior`"
            raise file.fault((*place, "review", "senior_for"), fault)


def parse_config(content: bytes, variables: Mapping[str, str]) -> Config:
    """Raises `BadUsage`, with the line of each fault."""
    file = read_settings(CONFIG_FILE, content, variables)
    sections = _sections(file)
    if not sections:
        config = file.validate(Config, file.values)
        _check_editors(file, config, {}, ())
        _check_senior_for(file, {(): config})
        return config
    written = {key: value for key, value in file.values.items() if key != "newsrooms"}
    inherited = {key: value for key, value in written.items() if key not in NOT_INHERITED}
    if not any(written.get(key) for key in NOT_INHERITED):
        # These may be defaults that are not whole, such as `slack` with no channel. Each newsroom checks them.
        written = {key: value for key, value in written.items() if key not in ("slack", "digest", "review")}
    top = file.validate(General, {"editors": written.get("editors")})

    def editors_of(name: str) -> dict[str, Any]:
        pairs = zip(top.editors, written.get("editors") or (), strict=True)
        return {"editors": [given for editor, given in pairs if name in (editor.newsrooms or [name])]}

    main = file.validate(Config, written | editors_of(MAIN))
    others = {}
    for name, own in sections.items():
        others[name] = file.validate(Config, _merged(inherited | editors_of(name), own), ("newsrooms", name))
        others[name]._newsroom = name
    _check_editors(file, top, others, [name for name, own in sections.items() if own.get("editors") is not None])
    _check_senior_for(file, {(): main} | {("newsrooms", name): config for name, config in others.items()})
    return main.model_copy(update={"newsrooms": others})


def variables(folder: Path) -> dict[str, str]:
    """The variables of the folder's `.env`, overridden by the environment."""
    path = folder / ENV_FILE
    content = read_up_to(path, LARGEST_ENV_FILE) if path.is_file() else b""
    if len(content) > LARGEST_ENV_FILE:
        raise BadUsage(f"{ENV_FILE} is larger than the limit of {LARGEST_ENV_FILE // 1000} kB")
    from_file = dotenv_values(stream=io.StringIO(decode(content), newline=None), interpolate=False)
    return {name: value for name, value in from_file.items() if value is not None} | dict(os.environ)


def load_config(folder: Path) -> Config:
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise BadUsage(f"there is no {CONFIG_FILE} in {folder}; run newsposts init, or name a home with --home")
    return parse_config(read_up_to(path, MAX_BYTES), variables(folder)).at_home(folder)

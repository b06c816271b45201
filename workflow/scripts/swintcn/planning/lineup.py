"""The models that one study runs: those it names, and those that its experiments need."""

import re
from dataclasses import dataclass, replace
from itertools import chain

from swintcn.errors import StudyError, suggestion
from swintcn.keys import digest
from swintcn.models.table import (
    ALL_TISSUES,
    COLUMNS,
    ENCODERS,
    HEADS,
    MODELS,
    NO_BODY,
    Fused,
    Linear,
    Network,
    Row,
    pretrained,
)
from swintcn.planning.experiments import (
    EXPERIMENTS,
    SCRATCH,
    Arm,
    Changes,
    sweep,
    variant,
    variant_name,
)
from swintcn.records import part_of, values_of
from swintcn.settings import (
    Axis,
    Comparison,
    Config,
    CustomModel,
    EncoderSpec,
    FitSettings,
    Schedule,
)

SEARCHABLE = ("learning_rate", "batch_size", "weight_decay", "kernel", "dilation", "dropout")
SHUFFLED, UNADJUSTED = "__shuffled_labels", "__unadjusted"


@dataclass(frozen=True)
class Setup:
    """A network as this study trains it."""

    encoder_name: str
    encoder: EncoderSpec
    settings: FitSettings
    method: str  # of the search
    space: list[Axis]

    @property
    def is_linear(self) -> bool:
        """Then the linear stage is the whole model, and nothing trains."""
        return self.settings.head == NO_BODY and self.encoder.pretrained


class Lineup:
    def __init__(self, config: Config, named: list[str], has_template: bool = False) -> None:
        self._config = config
        self._known, self._images, self._with_columns = dict(MODELS), "", ""
        if config.target and has_template:
            self._known["anatomy"] = ALL_TISSUES
        for custom in config.custom_models:
            self._add_custom(custom)
        if config.features:
            named = [*named, self._add_columns(named)]
        elif COLUMNS in named:
            raise StudyError(f"models: {COLUMNS} needs `features`, the columns to read.")
        # A fused model brings its parts, which it has to be judged against.
        self.named = named = list(dict.fromkeys([*named, *chain(*map(self._parts, named))]))
        self.rows = {name: self._row(name) for name in named}
        arms = {name: self._experiment(name) for name in config.experiments}
        if config.sweeps:
            arms["sweeps"] = [
                arm
                for entry in config.sweeps
                for arm in sweep(entry.setting, entry.values, entry.model)
            ]
        self.experiments = {
            "models": [Comparison(name, name, self._control(name)) for name in named],
            **{name: list(map(self._add_arm, own)) for name, own in arms.items()},
        }
        if both := self._with_columns:
            self.experiments["features"] = [
                Comparison(f"{COLUMNS} alone", COLUMNS, COLUMNS),
                Comparison("images alone", self._images, COLUMNS),
                Comparison(f"both, against {COLUMNS}", both, COLUMNS),
                Comparison("both, against images", both, self._images),
            ]
        if config.adjust_for:
            self.experiments["adjustment"] = [
                Comparison(f"{name}, {when}", model, self._add_twin(name, UNADJUSTED))
                for name in filter(self.is_adjusted, named)
                for when, model in (("before", name + UNADJUSTED), ("after", name))
            ]
        self.scored = list(self.rows)
        self.shuffled = self._add_twin(named[0], SHUFFLED)
        self.rows["demographics"] = MODELS["demographics"]  # for the audit too
        self.networks = {
            name: self._setup(name, row)
            for name, row in self.rows.items()
            if isinstance(row, Network)
        }
        self.linear = {name: row for name, row in self.rows.items() if isinstance(row, Linear)}
        self.fused = {name: row for name, row in self.rows.items() if isinstance(row, Fused)}
        self.encoders = {setup.encoder_name: setup.encoder for setup in self.networks.values()}
        self.named_networks = [name for name in named if name in self.networks]
        own = (self.networks[name] for name in self.named_networks)
        self.pretrained_encoders = sorted(
            {one.encoder_name for one in own if one.encoder.pretrained}
        )
        interpreted = [row.model for row in self.experiments.get("table11", [])]
        self.explained = list(dict.fromkeys(self.named_networks + interpreted))
        self.bundled = [
            name
            for name in named
            if name not in self.linear or self.linear[name].reads_anatomy or name == COLUMNS
        ]

    def parts_of(self, model: str) -> list[str]:
        """A model that is not fused is its own part."""
        return list(self.fused[model].parts) if model in self.fused else [model]

    def network_of(self, model: str) -> str | None:
        return next((name for name in self.parts_of(model) if name in self.networks), None)

    def linears_of(self, model: str) -> list[str]:
        return [name for name in self.parts_of(model) if name in self.linear]

    def patterns(self) -> list[tuple[str, str]]:
        """The named models that read one image, and the measure in which to show their pattern."""
        measures = {"voxels": "brightness", "grey_matter": "grey_matter"}
        read = ((n, self.linear[n].features[0]) for n in self.named if n in self.linear)
        linear = [(name, measures[kind]) for name, kind in read if kind in measures]
        return [(name, "brightness") for name in self.named_networks] + linear

    def is_shuffled(self, model: str) -> bool:
        return model.endswith(SHUFFLED)

    def is_adjusted(self, model: str) -> bool:
        is_exempt = model.endswith(UNADJUSTED) or model.startswith("demographics")
        return bool(self._config.adjust_for) and not is_exempt

    def _parts(self, name: str) -> list[str]:
        row = self._row(name)
        return list(row.parts) if isinstance(row, Fused) else []

    def _add_twin(self, name: str, suffix: str) -> str:
        """The same model under another name, which the rules give other labels or inputs."""
        row = self.rows[name]
        if isinstance(row, Fused):
            row = replace(row, parts=tuple(self._add_twin(part, suffix) for part in row.parts))
        self.rows[name + suffix] = row
        return name + suffix

    def _add_columns(self, named: list[str]) -> str:
        """The name of the row that fuses the columns with the fullest model of the images."""
        images = [name for name in named if name not in (COLUMNS, "demographics")]
        images = [name for name in images if name in self._known]
        if not images:
            return COLUMNS
        self._images = name = max(images, key=lambda name: bool(self._parts(name)))
        parts = self._parts(name) or [name]
        # The question is what the images add, so they start with no say.
        shares = (0.0,) * len(parts) + (1.0,)
        self._with_columns = both = f"{name}_{COLUMNS}"
        self._known[both] = Fused((*parts, COLUMNS), f"{name} fused with the columns", shares)
        return both

    def _row(self, name: str) -> Row:
        if name not in self._known:
            raise StudyError(f"Unknown model '{name}'.{suggestion(name, self._known)}")
        return self._known[name]

    def _network(self, name: str) -> Network:
        row = self._row(name)
        if not isinstance(row, Network):
            raise StudyError(f"'{name}' is no network, so it has no settings to change.")
        return row

    def _add_custom(self, custom: CustomModel) -> None:
        name, base = custom.name, self._network(custom.base)
        if name in self._known:
            raise StudyError(f"custom_models: there is already a model '{name}'.")
        encoder, head = custom.encoder or base.encoder, custom.head or base.head
        row = replace(base, encoder=encoder, head=head, description=f"{encoder}, {head} head")
        self._known[name] = variant(row, custom.settings) if custom.settings else row

    def _experiment(self, name: str) -> list[Arm]:
        if name not in EXPERIMENTS:
            raise StudyError(f"Unknown experiment '{name}'.{suggestion(name, EXPERIMENTS)}")
        return EXPERIMENTS[name]

    def _control(self, name: str) -> str:
        row = self.rows[name]
        from_scratch = isinstance(row, Network) and not _encoder(row.encoder).pretrained
        return SCRATCH if from_scratch and SCRATCH in set(self.named) - {name} else self.named[0]

    def _add_arm(self, arm: Arm) -> Comparison:
        model = self._add_variant(arm.base, {**arm.held, **arm.changes})
        return Comparison(arm.label, model, self._add_variant(arm.control or arm.base, arm.held))

    def _add_variant(self, name: str, changes: Changes) -> str:
        """What changes nothing is dropped, so that no model trains twice under two names."""
        base = self._network(name)
        setup = self._setup(name, base)
        usual = {**values_of(setup.settings), **setup.encoder.options, "search": setup.method}
        changes = {
            key: value for key, value in changes.items() if key not in usual or value != usual[key]
        }
        name = variant_name(name, changes)
        self.rows.setdefault(name, variant(base, changes) if changes else base)
        return name

    def _setup(self, name: str, row: Network) -> Setup:
        if row.head not in HEADS:
            raise StudyError(f"{name}: unknown head '{row.head}'.{suggestion(row.head, HEADS)}")
        config, encoder = self._config, _encoder(row.encoder)
        usual = values_of(part_of(config.train, Schedule)) | values_of(config.head)
        usual |= {name: getattr(config.train, name) for name in SEARCHABLE}
        patterns = patterns_within(config.head.width) if encoder.pretrained else 0
        settings = FitSettings(**usual, head=row.head, patterns=patterns)
        own = {name: v for name, v in row.changes.items() if name in values_of(settings)}
        if unknown := row.changes.keys() - {*own, *encoder.options, "search"}:
            raise StudyError(f"{name}: the encoder {row.encoder} has no {min(unknown)}.")
        settings = replace(settings, **own)
        if row.head == NO_BODY:
            epochs = 0 if encoder.pretrained else settings.epochs
            settings = replace(settings, linear_start=True, epochs=epochs)
        has_tcn = settings.head == "attention_tcn" and settings.tcn
        fixed = {*row.changes, *([] if has_tcn else ["kernel", "dilation"])}
        space = [axis for axis in config.search.space if axis.name not in fixed]
        method = row.changes.get("search", config.search.method)
        if not space or (row.head == NO_BODY and encoder.pretrained):
            method = "none"
        if method == "de" and config.search.population < 4:
            raise StudyError(
                "search.population: Differential Evolution needs at least 4 candidates."
            )
        options = {key: row.changes.get(key, value) for key, value in encoder.options.items()}
        folder = row.encoder if row.encoder in ENCODERS else _folder_name(row.encoder)
        return Setup(folder, replace(encoder, options=options), settings, method, space)


def patterns_within(width: int) -> int:
    """How many of a head's inputs are focal patterns; the rest are principal components."""
    return max(1, width // 8)


def _encoder(name: str) -> EncoderSpec:
    if name.startswith("timm/"):
        return pretrained(name.removeprefix("timm/"))
    if name not in ENCODERS:
        raise StudyError(f"Unknown encoder '{name}'.{suggestion(name, [*ENCODERS, 'timm/NAME'])}")
    return ENCODERS[name]


def _folder_name(encoder: str) -> str:
    return re.sub(r"\W", "_", encoder) + "_" + digest(encoder)[:6]

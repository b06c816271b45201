"""A study's cohorts as two: all that it trains on, and all that its models only predict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from swintcn.cohort.assemble import Cohort, assemble_cohort
from swintcn.cohort.demo import DEMO
from swintcn.cohort.entry import Entry
from swintcn.cohort.headers import fold_text
from swintcn.cohort.identifiers import person_key
from swintcn.cohort.people import first_labels
from swintcn.cohort.targets import with_thirds
from swintcn.cohort.variables import canonical
from swintcn.errors import StudyError, name_some
from swintcn.keys import seed_from
from swintcn.records import values_of
from swintcn.settings import Config, Origin

PREFIX = "external_"  # of scans' names: the cohorts share the caches, and may use the same IDs
# The names of cohorts that the user did not name.
FIRST, EXTERNAL, HELD_OUT = "data", "external", "held out"


def assemble_cohorts(config: Config) -> dict[str, Cohort]:
    """The `study`, and `external` if there is any."""
    trained: dict[str, Cohort] = {}
    if config.data.scans != DEMO or not config.cohorts:
        trained[""] = assemble_cohort(_choosing(config, ""))
    for origin in config.cohorts:
        trained[origin.name] = _assemble(_choosing(config, origin.name), origin, "cohorts", trained)
    external = []
    for origin in config.external:
        unchosen = replace(config, qc=replace(config.qc, include=[], exclude=[]))
        cohort = _assemble(unchosen, origin, "external", trained)
        # AIBL's 188 is not MIRIAD's.
        kin = [t for t in trained.values() if len({t.numbered_by, cohort.numbered_by} - {""}) < 2]
        if origin.shared_ids:
            _check_ids(cohort.wanted, [entry for one in kin for entry in one.wanted])
        shares_sites = origin.shared_ids and bool(kin) and not origin.name
        external.append(_renamed(cohort, origin.name, PREFIX, EXTERNAL, shares_sites))
    alone = list(trained) == [""]
    named = [
        _renamed(one, name, "", "" if alone else FIRST, alone) for name, one in trained.items()
    ]
    study = _pooled(named)
    _check_inputs(config, study)
    if config.target:
        external = [replace(c, entries=with_thirds(c.entries, study.entries)) for c in external]
        study = replace(study, entries=with_thirds(study.entries, study.entries))
    if config.holdout:
        study, held = _hold_out(study, config.holdout, config.seed)
        external.insert(0, held)
    return {"study": study} | ({"external": _pooled(external)} if external else {})


def _choosing(config: Config, name: str) -> Config:
    """With the choices of qc.include and qc.exclude that mean this cohort, such as aibl:51."""
    names = {origin.name for origin in config.cohorts}

    def own(scans: list[str]) -> list[str]:
        if name:
            return [scan.removeprefix(f"{name}:") for scan in scans if scan.startswith(f"{name}:")]
        return [scan for scan in scans if scan.partition(":")[0] not in names]

    qc = replace(config.qc, include=own(config.qc.include), exclude=own(config.qc.exclude))
    return replace(config, qc=qc)


def _assemble(config: Config, origin: Origin, key: str, trained: dict[str, Cohort]) -> Cohort:
    first = next(iter(trained.values()), None)
    own = {name: value for name, value in values_of(origin).items() if hasattr(config.data, name)}
    own["state"] = origin.state or (first.state if first else config.data.state)
    qc = replace(config.qc, exclude=config.qc.exclude + origin.exclude)
    config = replace(config, data=replace(config.data, **own), qc=qc)
    if first:
        config = replace(config, features=first.features, adjust_for=first.adjust_for)
    title = f"the {'external ' * (key == 'external')}cohort {origin.name}".rstrip()
    try:
        cohort = assemble_cohort(config)
    except StudyError as error:
        message = str(error).replace("qc.include or qc.exclude", f"{key}.exclude")
        for name in own:
            message = message.replace(f"data.{name}", f"{key}.{name}")
        raise StudyError(f"In {title}: {message}") from None
    is_labelled = config.target or any(entry.diagnosis for entry in cohort.wanted)
    if not is_labelled and (key == "external" or (first and first_labels(first.wanted))):
        raise StudyError(f"No scan of {title} has a diagnosis. Set {key}.participants.")
    if first and (cohort.state == "aligned") != (first.state == "aligned"):
        raise StudyError(f"{key}.state: either all cohorts are aligned, or none is.")
    if first and first_labels(cohort.wanted) and not (config.target or first_labels(first.wanted)):
        raise StudyError(
            f"No scan of the first cohort has a diagnosis, though {title} is labelled."
        )
    return cohort


def _renamed(cohort: Cohort, name: str, prefix: str, unnamed: str, keeps_sites: bool) -> Cohort:
    """A named cohort's subjects and sites are its own, whatever IDs they have."""
    prefix, title = prefix + (f"in_{name}_" if name else ""), name or unnamed
    space = f"{name}:" if name else ""

    def renamed(entry: Entry) -> Entry:
        site = entry.site if keeps_sites else ":".join(filter(None, [title, entry.site]))
        subject = space + entry.subject
        return replace(entry, name=prefix + entry.name, subject=subject, site=site, cohort=title)

    return replace(
        cohort,
        sources={prefix + n: replace(one, name=prefix + n) for n, one in cohort.sources.items()},
        entries=list(map(renamed, cohort.entries)),
        without_scans=[space + subject for subject in cohort.without_scans],
    )


def _pooled(cohorts: Sequence[Cohort]) -> Cohort:
    states = {cohort.state for cohort in cohorts}
    return replace(
        cohorts[0],
        sources={name: one for cohort in cohorts for name, one in cohort.sources.items()},
        entries=[entry for cohort in cohorts for entry in cohort.entries],
        without_scans=[subject for cohort in cohorts for subject in cohort.without_scans],
        headers_by_table={
            table: headers
            for cohort in cohorts
            for table, headers in cohort.headers_by_table.items()
        },
        state="raw" if "raw" in states else cohorts[0].state,
    )


def _hold_out(study: Cohort, share: float, seed: int) -> tuple[Cohort, Cohort]:
    members = defaultdict(list)
    for subject, label in first_labels(study.wanted).items():
        members[label].append(subject)
    held = {
        subject
        for own in members.values()
        for subject in sorted(own, key=lambda name: seed_from(seed, name))[
            : round(share * len(own))
        ]
    }
    if not held:
        raise StudyError(f"holdout: {share:g} of each class is no labelled subject.")
    taken = [replace(entry, cohort=HELD_OUT) for entry in study.wanted if entry.subject in held]
    rest = [
        replace(one, reason=one.reason or "held out for the final test")
        if one.subject in held
        else one
        for one in study.entries
    ]
    sources = {entry.name: study.sources[entry.name] for entry in taken}
    return replace(study, entries=rest), replace(
        study, entries=taken, sources=sources, without_scans=[]
    )


def _check_inputs(config: Config, study: Cohort) -> None:
    inputs = study.features + study.adjust_for
    if config.target and fold_text(canonical(config.target)) in map(fold_text, inputs):
        raise StudyError(
            f"'{config.target}' is the target, so it cannot be among `features` or `adjust_for`."
        )
    for name in {"site", "cohort"} & set(inputs):
        if not any(getattr(entry, name) for entry in study.wanted):
            raise StudyError(f"`features` or `adjust_for` names {name}, but no scan has one.")


def _check_ids(external: Sequence[Entry], study: Sequence[Entry]) -> None:
    trained = {person_key(entry.subject) for entry in study}
    if both := sorted({e.subject for e in external if person_key(e.subject) in trained}):
        raise StudyError(
            f"The external cohort shares subjects with the study: {name_some(both)}. List them in "
            "external.exclude or, if these are other people, set external.shared_ids: false."
        )

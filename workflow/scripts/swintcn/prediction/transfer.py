"""Starting a study from the encoder in another study's bundle."""

from collections.abc import Iterable
from pathlib import Path

from swintcn.errors import StudyError, name_some
from swintcn.keys import file_digest
from swintcn.models.tensor_files import Tensors
from swintcn.prediction.bundle import Bundle
from swintcn.scans import Volume
from swintcn.settings import EncoderSpec


def encoder_of(folder: Path, wanted: EncoderSpec, scans: Iterable[Volume]) -> Tensors:
    """That of the bundle's first fold. `scans` are the new study's."""
    bundle = Bundle(folder, "cpu")
    if not bundle.facts.network:
        raise StudyError(
            f"train.start_from: {folder} holds {bundle.facts.model}, which is no network."
        )
    classifier = bundle.classifiers[bundle.facts.folds[0]]
    if (theirs := classifier.model.encoder_spec) != wanted:
        names = (one.options.get("timm_name", one.kind) for one in (theirs, wanted))
        raise StudyError(
            "train.start_from: the encoder in {} is not this study's pretrained one ({} and {}). "
            "Name only models that have the bundle's encoder.".format(folder, *names)
        )
    seen = set(bundle.facts.seen if classifier.model.encoder_weights else ())
    if shared := [scan.name for scan in scans if file_digest(scan.fingerprint) in seen]:
        raise StudyError(
            f"train.start_from: {folder} was trained on scans of this study, whose test scores "
            f"would then be a leak: {name_some(shared)}."
        )
    return classifier.encoder.state_dict()

"""Which jobs a study has, for the rules' wildcards and for finding results that it has lost."""

from collections.abc import Mapping

from swintcn.planning.study import Study
from swintcn.planning.training_plan import TrainingPlan


class JobPlan:
    def __init__(self, study: Study) -> None:
        self.study, self.training, lineup = study, TrainingPlan(study), study.lineup
        # By rule, the values of its `model` wildcard.
        self.models: dict[str, list[str]] = {
            "propose_candidates": list(lineup.networks),
            "fit_candidates": list(lineup.networks),
            "fit_final": list(lineup.networks),
            "predict_external": list(lineup.networks),
            "fit_linear": list(lineup.linear),
            "predict_external_linear": list(lineup.linear),
            "fit_fusion": list(lineup.fused),
            "predict_external_fusion": list(lineup.fused),
            "map_gradcam": lineup.explained,
            "map_integrated_gradients": lineup.explained,
            "summarise_maps": lineup.explained,
            "write_bundle": lineup.bundled,
        }

    def has_job(self, rule: str, wildcards: Mapping[str, str]) -> bool:
        """Return whether the study has the job that once ran as `rule` with these `wildcards`."""
        study, lineup = self.study, self.study.lineup
        if not rule or ("external" in rule and "external" not in study.cohorts):
            return False
        values = {
            "model": self.models.get(rule, []),
            "fold": list(map(str, study.folds)),
            "batch": study.encoder_jobs if rule.startswith("embed_") else study.batches,
            "encoder": lineup.pretrained_encoders
            if rule.startswith("export_")
            else lineup.encoders,
        }
        return all(wildcards[name] in values[name] for name in wildcards.keys() & values.keys())

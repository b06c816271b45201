"""How far a run is: the stage of each rule, and a guess at what its jobs cost."""

from swintcn.planning.job_plan import JobPlan

# By how a rule's name begins; the rest are preprocessing.
STAGES = {
    "Encoding": ("fetch_", "choose_", "embed_", "export_"),
    "Training": ("prepare_", "propose_", "fit_", "shuffle_"),
    "Scoring": ("predict_", "evaluate_", "run_"),
    "Explaining": ("map_", "summarise_"),
    "Reporting": ("write_",),
}
START_UP_SECONDS = 1


def estimate_cost(rule: str, plan: JobPlan) -> tuple[str, float]:
    """Return the stage, and the core-seconds of a typical job. Only the costs' ratios matter: a
    run's own pace scales them."""
    study, config = plan.study, plan.study.config
    stage = next((s for s, starts in STAGES.items() if rule.startswith(starts)), "Preprocessing")
    scans, slices = sum(len(b.sources) for b in study.batches.values()), config.volume.slices
    batch, is_aligned = scans / len(study.batches), study.cohort.state == "aligned"
    volume = 0.06 * slices  # through the encoder
    encoding = volume * scans * (config.train.views + 1) / len(study.encoder_jobs)
    fit = 0.001 * scans * config.search.inner_folds * (0.8 + slices / 50)
    costs = {
        "extract_brains": batch * (0.03 if is_aligned else 4),
        "register_brains": 4.5 * batch,
        "make_volumes": batch * (0.2 if is_aligned else 5),
        "embed_scans": encoding,
        "embed_trunks": encoding,
        "prepare_fold": 3 + 0.002 * scans * slices,
        "fit_candidates": 1 + fit * config.search.population,
        "fit_final": 1 + fit,
        "evaluate_models": 10,
        "map_gradcam": 2 + 0.001 * scans * slices,
        "map_integrated_gradients": 50 * volume * len(study.groups),
        "summarise_maps": 6,
        "map_groups": 8,
        "write_report": 5,
    }
    return stage, START_UP_SECONDS + costs.get(rule, 0)

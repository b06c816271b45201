"""What the metrics are called, for a study's classes or its target."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Headline:
    title: str
    chance: float | None


def headlines(classes: Sequence[str]) -> dict[str, Headline]:
    """The two metrics that models are compared by."""
    if len(classes) == 1:
        return {
            "mae": Headline(f"Mean absolute error, {classes[0]}", None),
            "r2": Headline("R²", 0),
        }
    return {
        "balanced_accuracy": Headline("Balanced accuracy", 1 / len(classes)),
        auc_versus(classes[0]): Headline(f"AUC, {classes[0]} against the rest", 0.5),
    }


def metric_names(classes: Sequence[str]) -> dict[str, str]:
    """Every metric in metrics.tsv, in the report's order."""
    names = {metric: headline.title for metric, headline in headlines(classes).items()}
    slope = {"calibration_slope": "Calibration slope"}
    if len(classes) == 1:
        return names | {"rmse": "RMSE", "r": "Correlation", "bias": "Mean error"} | slope
    control, of = classes[0], "mean of classes" if classes[2:] else f"for {classes[1]}"
    for label, pair in pairs_of(classes).items():
        names[f"auc_{pair}"] = f"AUC, {classes[label]} against {control}"
        names[f"balanced_accuracy_{pair}"] = (
            f"Balanced accuracy, {classes[label]} against {control}"
        )
    if classes[2:]:
        names["auc"] = f"AUC, {of}"
        rest = f"balanced_accuracy_{control.lower()}_vs_rest"
        names[rest] = f"Balanced accuracy, {control} against the rest"
    names |= {
        m: f"{m.capitalize()}, {of}" for m in ("sensitivity", "specificity", "precision", "f1")
    }
    return (
        names
        | slope
        | {
            "sensitivity_at_threshold": "Sensitivity at the operating point",
            "specificity_at_threshold": "Specificity at the operating point",
            "ppv": "Positive predictive value",
            "npv": "Negative predictive value",
            "accuracy": "Accuracy",
            **{metric: metric.upper() for metric in ("mcc", "mse", "rmse", "mae")},
            "brier": "Brier score",
            "balanced_brier": "Brier score, classes weighed equally",
        }
    )


def pairs_of(classes: Sequence[str]) -> dict[int, str]:
    """By label, the end of a pair's metrics' names. Two classes are no more than one pair."""
    labels = range(1, len(classes)) if classes[2:] else []
    return {label: f"{classes[label]}_vs_{classes[0]}".lower() for label in labels}


def auc_versus(control: str) -> str:
    return f"auc_{control.lower()}_vs_rest"

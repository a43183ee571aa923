"""Format the message that `train` prints after it has written a model."""

from pathlib import Path

from dormant.common.text import format_count
from dormant.models.model_files import Model


def format_training_summary(model: Model, output_path: Path) -> str:
    """Return one sentence with the learner and the size of the training table."""
    return (
        f"Wrote {output_path}: the {model.recipe['learner']} model on"
        f" {format_count(len(model.columns), 'metric')}, from"
        f" {format_count(model.origin['rows'], 'row')} ({model.origin['defective']:,} defective)."
    )

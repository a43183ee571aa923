"""The options that determine the folds, the labels and the effort measures of an evaluation."""

from dataclasses import dataclass

from dormant.common.errors import DormantError, create_unknown_name_error

DEFAULT_SPLIT = "walk-forward"
SPLIT_NAMES = (DEFAULT_SPLIT, "ordered", "random", "projects")
LABEL_KINDS = ("known", "hindsight")
INSPECTION_ORDERS = ("risk", "effort")


@dataclass(frozen=True)
class BacktestOptions:
    """The validated options of `evaluate`. For None, the default depends on the input."""

    split: str | None = None  # One of `SPLIT_NAMES`.
    labels: str | None = None  # The training labels: one of `LABEL_KINDS`.
    mature_days: float | None = None  # The minimum observation time of a test release.
    last: int | None = None  # Test only this many of the last mature releases.
    every: int | None = None  # Test every Nth mature release, counting from the last.
    parts: int | None = None  # The number of folds in a random split.
    months: int = 3  # The length of the periods into which commits are grouped.
    effort: str | None = None  # The column with the cost of inspecting a row.
    order: str | None = None  # One of `INSPECTION_ORDERS`, for the effort-aware measures.

    def __post_init__(self) -> None:
        for kind, name, choices in [
            ("split", self.split, SPLIT_NAMES),
            ("kind of labels", self.labels, LABEL_KINDS),
            ("order", self.order, INSPECTION_ORDERS),
        ]:
            if name not in (None, *choices):
                raise create_unknown_name_error(kind, str(name), choices)
        validate_count("last", self.last)
        validate_count("every", self.every)
        validate_count("months", self.months)
        validate_count("parts", self.parts, minimum=2)

    def validate_for_split(self, split: str) -> None:
        """Raise an error if an option is set that does not apply to `split`."""
        if (self.last or self.every) and split not in ("walk-forward", "projects"):
            raise DormantError(
                "`last=` and `every=` select the test releases of a walk-forward or projects split,"
                f" but the split is {split}. Remove them, or change the split."
            )
        if self.parts and split != "random":
            raise DormantError(f'`parts=` requires `split="random"`, but the split is {split}.')


def validate_count(option_name: str, count: object, minimum: int = 1) -> None:
    """Raise an error unless `count` is None or an integer of at least `minimum`."""
    if count is not None and (not isinstance(count, int) or count < minimum):
        raise DormantError(
            f"`{option_name}=` must be an integer of at least {minimum}, got {count!r}."
        )

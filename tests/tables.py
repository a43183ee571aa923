"""Generate a table with the columns of a mined one, for tests that need no repository."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2015, 1, 1, tzinfo=UTC)


def generate_table(release_count=10, file_count=40, seed=0, days_apart=120, days_after=900):
    """Return rows whose defects become known late, and are likelier in large, active files."""
    generator = np.random.default_rng(seed)
    dates = [
        START + timedelta(days=days_apart * release_index) for release_index in range(release_count)
    ]
    observed_until = dates[-1] + timedelta(days=days_after)
    sizes = generator.lognormal(4.5, 1, file_count)
    rows = []
    for release_index, date in enumerate(dates):
        for file_index, size in enumerate(sizes):
            commits = int(generator.poisson(size / 100))
            odds = np.exp(-2.2 + 1.2 * (np.log(size) - 4.5) + 0.6 * np.log1p(commits))
            known_at = date + timedelta(days=1 + int(generator.exponential(200)))
            defective = bool(generator.random() < odds / (1 + odds)) and known_at <= observed_until
            rows.append(
                {
                    "release": f"1.{release_index + 5}",
                    "commit": f"{release_index + 10:040x}",
                    "released_at": date,
                    "path": f"src/f{file_index}.py",
                    "file_id": f"id{file_index}",
                    "defective": defective,
                    "known_at": known_at if defective else None,
                    "observed_until": observed_until,
                    "lines_code": int(size * generator.uniform(0.9, 1.1)) + 1,
                    "commits_count": commits,
                    "fixes_count": int(generator.binomial(commits, 0.3)),
                    "noise": None if file_index == 3 else round(float(generator.normal()), 4),
                }
            )
    return pl.DataFrame(rows, schema_overrides={"known_at": pl.Datetime("us", "UTC")})

"""Derive corrections from verdicts, and update a corrections file to match them."""

import logging
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dormant.common.errors import DormantError
from dormant.common.files import StrPath, write_text
from dormant.common.text import abbreviate_id
from dormant.config.corrections import Correction, format_correction
from dormant.config.settings import FORMAT_VERSION, parse_corrections
from dormant.research.audit.score import describe_disagreement
from dormant.research.audit.voting import Decision, is_same_commit, read_decisions

log = logging.getLogger(__name__)

MIN_ID_LENGTH = 7  # Even abbreviated commit ids share a prefix of this length.
_COMMENT_LINES = r"(?:[ \t]*(?:#.*)?\n)*"  # Blank lines match too.
_KEY_LINE = r'[ \t]*\w+ *= *"(?:[^"\\\n]|\\.)*" *\n'
# An entry as `format_correction` writes it: a header with the id, then one line for each key, up to
# the next header. A user may have inserted comments between the keys.
_GENERATED_ENTRY = re.compile(
    r"(?:^\n)?^\[\[corrections]] *# *(?P<id>[0-9a-f]{8}) *\n"
    rf"(?P<body>(?:{_COMMENT_LINES}{_KEY_LINE})+)(?={_COMMENT_LINES}[ \t]*(?:\[|\Z))",
    re.MULTILINE,
)


@dataclass(frozen=True, kw_only=True)
class AuditCorrectRequest:
    """The options of `dormant audit correct`."""

    output: Path  # The corrections file to create or update.


def run_audit_correct(
    verdict_files: Sequence[StrPath], request: AuditCorrectRequest
) -> list[Correction]:
    """Update the corrections file by the raters' majority, and return the added corrections."""
    decisions = read_decisions(verdict_files)
    for decision in decisions:
        if decision.has_conflicting_details:
            disagreement = describe_disagreement(decision)
            log.warning(
                "The raters disagree on %s (%s). Only the details that have a majority are used.",
                f"{abbreviate_id(disagreement.fix)} {disagreement.path}".rstrip(),
                disagreement.format_verdicts(),
            )
    return _update_corrections_file(request.output.expanduser(), decisions)


def _update_corrections_file(path: Path, decisions: Sequence[Decision]) -> list[Correction]:
    """Make the file at `path` agree with `decisions`, and return the corrections that were added.

    A generated entry that the decision on its item no longer supports is removed. Comments and
    entries that a user wrote or edited are always retained.
    """
    content = path.read_bytes() if path.is_file() else b""
    existing_entries = parse_corrections(content, str(path))
    derived_by_id = {
        entry.id: entry for decision in decisions for entry in _derive_corrections(decision)
    }
    unsupported_entries = [entry for entry in existing_entries if entry.id not in derived_by_id]
    outdated_entries = _find_outdated_entries(unsupported_entries, decisions)
    existing_ids = {entry.id for entry in existing_entries}
    added_entries = [entry for entry in derived_by_id.values() if entry.id not in existing_ids]

    text = content.decode().replace("\r\n", "\n").rstrip() or f"version = {FORMAT_VERSION}"
    text = _remove_generated_entries(f"{text}\n", outdated_entries)
    text += "".join(map(format_correction, added_entries))
    try:
        final_entries = set(parse_corrections(text.encode(), str(path)))
    except DormantError:
        raise DormantError(
            f"Cannot append to {path}. Write each of its corrections under a [[corrections]]"
            " header, or choose another output file.",
            code="bad-settings",
            about=path,
        ) from None
    write_text(path, text.replace("\n", "\r\n") if b"\r\n" in content else text)
    for entry in outdated_entries:
        _log_outdated_entry(entry, is_retained=entry in final_entries)
    return added_entries


def _derive_corrections(decision: Decision) -> Iterator[Correction]:
    """Yield the corrections that `decision` supports, with the raters' notes as their reason."""
    fix, path, origin = decision.item
    reason = "; ".join(
        f"{verdict.rater}: {verdict.note}" if verdict.note else verdict.rater
        for verdict in decision.majority
    )
    if decision.is_correct is False and origin:
        yield Correction("wrong-origin", fix, path, origin, decision.true_origin, reason)
    elif decision.is_correct is False:
        yield Correction("no-fix", fix, reason=reason)
    for wrong_path in decision.wrong_files:
        yield Correction("wrong-file", fix, wrong_path, reason=reason)


def _find_outdated_entries(
    corrections: Sequence[Correction], decisions: Sequence[Decision]
) -> list[Correction]:
    """Return those of `corrections` whose item was judged again, with another result."""
    decisions_by_fix = defaultdict(list)
    for decision in decisions:
        decisions_by_fix[decision.item.fix[:MIN_ID_LENGTH]].append(decision)
    return [
        correction
        for correction in corrections
        if any(
            _is_outdated_by(correction, decision)
            for decision in decisions_by_fix[correction.fix[:MIN_ID_LENGTH]]
        )
    ]


def _is_outdated_by(correction: Correction, decision: Decision) -> bool:
    """Return whether `decision` judges the item of `correction` and does not support it."""
    fix, path, origin = decision.item
    if not is_same_commit(correction.fix, fix):
        return False
    if correction.kind == "no-fix":
        return not origin and decision.is_correct is not False
    if correction.kind == "wrong-file":
        # A sample that was drawn with the correction in force does not list its path.
        was_path_shown = any(
            correction.path in verdict.files or not verdict.files for verdict in decision.verdicts
        )
        return not origin and was_path_shown and correction.path not in decision.wrong_files
    if correction.path not in ("", path) or not is_same_commit(correction.not_origin, origin):
        return False
    return decision.is_correct is not False or correction.origin != decision.true_origin


def _remove_generated_entries(text: str, corrections: Collection[Correction]) -> str:
    """Return `text` without the entries for `corrections` whose header has their id.

    The id is a hash of the entry's keys, so it does not match an entry that a user has edited.
    """
    ids = {correction.id for correction in corrections}

    def remove_entry(match: re.Match[str]) -> str:
        if (
            match["id"] not in ids
            or Correction.from_mapping(tomllib.loads(match["body"])).id != match["id"]
        ):
            return match[0]
        return "".join(re.findall(r"(?m)^[ \t]*#.*\n", match["body"]))

    return _GENERATED_ENTRY.sub(remove_entry, text)


def _log_outdated_entry(correction: Correction, *, is_retained: bool) -> None:
    subject = " ".join(
        filter(None, (correction.kind, abbreviate_id(correction.fix), correction.path))
    )
    label = f"{correction.id} ({subject})"
    if is_retained:
        log.warning(
            "The verdicts differ from correction %s, which is retained because it was written or"
            " edited manually. Delete it if it is wrong.",
            label,
        )
    else:
        reason = f" Its reason was: {correction.reason}" if correction.reason else ""
        log.warning("Removed correction %s, because the verdicts have changed.%s", label, reason)

"""Encode the lines of code of a file as numbers and token hashes, alike in every language.

The tokenizer splits identifiers into words: `maxRetries_2` gives "max", "retries" and a number.
It ignores letter case and the values of digits.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dormant.common.arrays import IntArray
from dormant.history.contents import get_content_key, iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.moved_lines import compute_line_checksums
from dormant.languages.base import extract_file_code_lines
from dormant.languages.boilerplate import IMPORT_LINE
from dormant.languages.registry import TEXT, get_language

HashArray = NDArray[np.uint32]

# One record for each line of code. Blank lines and comment lines have none.
LINE_DTYPE = np.dtype(
    [
        ("number", "<i4"),  # The index of the line in its file, from 0.
        ("width", "<i4"),  # The number of characters of code, without white space.
        ("key", "<u4"),  # A checksum of those characters.
        ("shape", "<u2"),  # A checksum of the symbols only, which renaming does not change.
        ("tokens", "<u2"),  # The number of tokens, including the newline before the line.
        ("symbols", "<u2"),  # The number of operators and opening parentheses.
        ("indent", "u1"),  # In columns, with tab stops every 4 columns.
        ("kind", "u1"),  # One of the line kinds below.
        ("after_comment", "?"),  # Whether the previous line holds only a comment.
        ("continues", "?"),  # Whether the line continues the statement of the previous line.
    ]
)
# The line kinds. Each but the first equals the number of its group in `_LINE_KIND_PATTERN`.
PLAIN_LINE, CONDITION_LINE, CAPTION_LINE, CLOSING_LINE, IMPORT_STATEMENT_LINE = range(5)
MAX_LINE_BYTES = 1000  # The rest of a longer line is not tokenized.
HASH_MULTIPLIER = np.uint32(0x9E3779B1)  # A prime close to 2**32 divided by the golden ratio.
ENCODED_CODE_KIND = "code"  # The kind of the cache entries.

_LINE_KIND_PATTERN = re.compile(
    rb"[\s{}%-]*+(?:"
    rb"((?:if|elif|elsif|else|unless|case|while|for|foreach)\b|(?:\w*when|until):)"  # A condition.
    rb"|(name:|description *[=:])"  # A caption.
    rb"|((?:end\w*+|fi|done|esac)?[\s{}%)\];,-]*+$)"  # The end of a block.
    rb")|(" + IMPORT_LINE.pattern + rb")"
)
_CONTINUATION_PREFIXES = (b"}", b")", b"]", b".", b"&&", b"||", b"else", b"elif")
_MAX_INDENT_COLUMNS = 255
_NEWLINE_BYTE = ord("\n")

# The tables below are indexed by byte value. Bytes from 128 up are parts of non-ASCII letters.
_IS_COUNTED_SYMBOL = np.isin(range(256), [*b"(|&./=+-*%\\"])
_IS_WORD_BYTE = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
# A word continues while the class does not increase, so an upper-case letter after a lower-case
# one starts a new word.
_SEPARATOR_CLASS, _SYMBOL_CLASS, _LOWER_CASE_CLASS, _UPPER_CASE_CLASS = range(4)
_BYTE_CLASSES = np.full(256, _SYMBOL_CLASS, np.uint8)
_BYTE_CLASSES[[*b" \t\r_"]] = _SEPARATOR_CLASS
_BYTE_CLASSES[[*b"0123456789abcdefghijklmnopqrstuvwxyz", *range(128, 256)]] = _LOWER_CASE_CLASS
_BYTE_CLASSES[ord("A") : ord("Z") + 1] = _UPPER_CASE_CLASS
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")


class EncodedCode(Struct, array_like=True, gc=False):
    """The lines of code of one file revision, as packed arrays that the cache can store."""

    rows: bytes  # An array of `LINE_DTYPE`.
    token_hashes: bytes  # An array of "<u4". The first token of each line is a newline.


class FileContent(Protocol):
    """The path and the blob id of a file, as in a `RevisionDraft`."""

    @property
    def path(self) -> str: ...

    @property
    def blob(self) -> str | None: ...


def load_encoded_code(history: History, revisions: Sequence[FileContent]) -> list[EncodedCode]:
    """Return the encoded code of each revision. Each blob is read once for each path and cached."""
    keys = [get_content_key(revision.blob, revision.path) for revision in revisions]
    revisions_by_key = dict(zip(keys, revisions, strict=True))
    code_by_key = history.cache.get_or_compute_many(
        ENCODED_CODE_KIND,
        EncodedCode,
        revisions_by_key,
        partial(_encode_batch, history),
        "Reading code",
    )
    return [code_by_key[key] for key in keys]


def concatenate_rows(encoded_files: Sequence[EncodedCode]) -> NDArray[np.void]:
    """Return the records of all lines of code in `encoded_files`, as an array of `LINE_DTYPE`."""
    return np.frombuffer(b"".join([code.rows for code in encoded_files]), LINE_DTYPE)


def encode_code(path: str, text: bytes) -> EncodedCode:
    """Encode the lines of code in `text`, in the language that `path` and `text` indicate."""
    all_code_lines = extract_file_code_lines(get_language(path, text) or TEXT, text)
    line_indexes = [index for index, code_line in enumerate(all_code_lines) if code_line]
    if not line_indexes:
        return EncodedCode(b"", b"")
    all_raw_lines = text.split(b"\n")
    code_lines = [all_code_lines[index] for index in line_indexes]
    raw_lines = [all_raw_lines[index][:MAX_LINE_BYTES] for index in line_indexes]

    joined_lines = b"\n".join([b"", *raw_lines])
    token_offsets, token_hashes = tokenize_code(joined_lines)
    first_bytes = np.frombuffer(joined_lines, np.uint8)[token_offsets]
    line_starts = np.flatnonzero(first_bytes == _NEWLINE_BYTE)  # As indexes of tokens.
    symbol_hashes = token_hashes * ~_IS_WORD_BYTE[first_bytes]

    rows = np.empty(len(line_indexes), LINE_DTYPE)
    rows["number"] = line_indexes
    rows["width"] = list(map(len, code_lines))
    rows["key"] = compute_line_checksums(code_lines)
    rows["shape"] = np.add.reduceat(symbol_hashes, line_starts, dtype=np.uint16)
    rows["tokens"] = np.diff(line_starts, append=len(token_offsets))
    rows["symbols"] = np.add.reduceat(_IS_COUNTED_SYMBOL[first_bytes], line_starts, dtype=np.uint16)
    rows["indent"] = [
        min(len(line.expandtabs(4)) - len(line.lstrip()), _MAX_INDENT_COLUMNS) for line in raw_lines
    ]
    rows["kind"] = list(classify_lines(code_lines, raw_lines))
    # A line that has text but no code is a comment.
    rows["after_comment"] = [
        index > 0 and not all_code_lines[index - 1] and bool(all_raw_lines[index - 1].strip())
        for index in line_indexes
    ]
    is_continuation = list(_flag_continuation_lines(code_lines, rows["indent"].tolist()))
    rows["continues"] = is_continuation | (rows["kind"] == CLOSING_LINE)
    return EncodedCode(rows.tobytes(), token_hashes.astype("<u4").tobytes())


def classify_lines(code_lines: list[bytes], raw_lines: list[bytes]) -> Iterator[int]:
    """Yield the kind of each line, such as `CONDITION_LINE`.

    `raw_lines` are the lines as they are in the file. `code_lines` are the same lines without white
    space, and must not be empty.
    """
    is_in_import_list = False
    kind_matches = map(_LINE_KIND_PATTERN.match, raw_lines)
    for code_line, kind_match in zip(code_lines, kind_matches, strict=True):
        if is_in_import_list:
            kind = IMPORT_STATEMENT_LINE
        else:
            kind = (kind_match and kind_match.lastindex) or PLAIN_LINE
        if kind == IMPORT_STATEMENT_LINE:
            # An import that ends in an opening bracket continues up to the closing one.
            is_in_import_list = code_line[-1] in b"({" or (
                is_in_import_list and b")" not in code_line and b"}" not in code_line
            )
        yield kind


def tokenize_code(text: bytes) -> tuple[IntArray, HashArray]:
    """Return the byte offset and the hash of each token: a word, a symbol or a newline."""
    byte_classes = _BYTE_CLASSES[np.frombuffer(text, np.uint8)]
    continues_word = np.zeros(len(text), bool)
    continues_word[1:] = (byte_classes[1:] >= _LOWER_CASE_CLASS) & (
        byte_classes[:-1] >= byte_classes[1:]
    )
    normalized_text = text.lower().translate(_DIGITS_TO_ZERO)
    byte_values = np.frombuffer(normalized_text, np.uint8).astype(np.uint32)
    # A hash is a sum over bytes. Combining each with its predecessor makes their order matter.
    byte_values[1:] |= byte_values[:-1] * continues_word[1:] << 8
    offsets = np.flatnonzero(~continues_word)
    if text:
        hashes = np.add.reduceat(_mix_bits(byte_values), offsets, dtype=np.uint32)
    else:
        hashes = byte_values
    is_token = byte_classes[offsets] != _SEPARATOR_CLASS
    return offsets[is_token], hashes[is_token]


def _encode_batch(history: History, revisions: list[FileContent]) -> list[EncodedCode]:
    blobs_by_revision = {revision: [revision.blob] for revision in revisions}
    revision_texts = iter_jobs_with_texts(history.objects, blobs_by_revision)
    return [encode_code(revision.path, text) for revision, [text] in revision_texts]


def _flag_continuation_lines(code_lines: list[bytes], indents: list[int]) -> Iterator[bool]:
    """Yield for each line whether it continues the statement of the previous line."""
    # A stack of the enclosing lines: the indent of each, and whether it left a list open.
    enclosing_lines = [(-1, False)]
    previous_line = b";"
    for code_line, indent in zip(code_lines, indents, strict=True):
        while enclosing_lines[-1][0] >= indent:
            enclosing_lines.pop()
        _, is_in_open_list = enclosing_lines[-1]
        # The previous line ends in an operator or a comma, or is an annotation.
        is_previous_incomplete = previous_line[-1] in b",\\=+&|" or previous_line.startswith(b"@")
        yield (
            is_in_open_list
            or is_previous_incomplete
            or code_line.startswith(_CONTINUATION_PREFIXES)
        )
        enclosing_lines.append((indent, code_line[-1] in b"([,"))
        previous_line = code_line


def _mix_bits(values: HashArray) -> HashArray:
    """Return `values` with their bits mixed, so that the lowest bits can index a hash table."""
    values = values * HASH_MULTIPLIER
    values ^= values >> 15
    values *= np.uint32(0x85EBCA6B)
    values ^= values >> 13
    return values

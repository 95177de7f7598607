"""A golden set: questions, each with the answer that retrieval should find."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import NamedTuple

from ekg.errors import SettingsError
from ekg.sync.session import SyncSession


class Question(NamedTuple):
    text: str
    answer: str


def golden_questions(session: SyncSession, file: Path | None) -> list[Question]:
    """Those of the file, or else of the Grist test set. A row needs both a question and an answer."""
    if file:
        pairs = _read(file)
    elif session.settings.is_vedana:
        from ekg.vedana import golden_set

        pairs = [(row["gds_question"], row["gds_answer"]) for row in golden_set(session)]
    else:
        raise SettingsError("There is no golden set. Give --golden FILE, a CSV with the columns question and answer.")
    questions = [Question(" ".join(text.split()), answer.strip()) for text, answer in pairs]
    questions = [question for question in questions if question.text and question.answer]
    if not questions:
        where = file or "the document of GRIST_TEST_SET_DOC_ID"
        raise SettingsError(f"There is no row with a question and an answer in {where}. Add some.")
    return questions


def _read(file: Path) -> list[tuple[str, str]]:
    try:
        with file.open(encoding="utf-8-sig", newline="") as stream:
            lines = list(stream)
        # A spreadsheet's delimiter depends on its locale. The header line shows which one it used.
        mark = max(",;\t", key=next(filter(str.strip, lines), "").count)
        header, *rows = [row for row in csv.reader(lines, delimiter=mark, strict=True) if "".join(row).strip()] or [[]]
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}. Name a readable file with --golden.") from None
    except UnicodeError:
        raise SettingsError(f"Cannot read {file}: it is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except csv.Error as error:
        raise SettingsError(f"Cannot read {file}: {error}. Check its quotation marks.") from None
    names = [name.strip().lower().removeprefix("gds_") for name in header]
    if names.count("question") != 1 or names.count("answer") != 1:
        raise SettingsError(f"{file} must start with the column names question and answer. Remove any line above.")
    pairs = []
    for number, row in enumerate(rows, 2):
        if "".join(row[len(names) :]).strip():
            raise SettingsError(f"Row {number} of {file} has too many cells. Put an answer with commas in quotes.")
        cells = dict(zip(names, row, strict=False))
        pairs.append((cells.get("question", ""), cells.get("answer", "")))
    return pairs

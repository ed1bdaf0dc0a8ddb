"""Gives `keelhaul timeline` the logs that record.py kept, and tabulates injected against named.

Exits with 1 unless the first cause is right in 90% of the runs that flapped, no wrong cause is
marked `shown`, and no control gets a cause at all.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from injections import ROWS, Row

TARGET = 0.9
LOSSES_OF_A_FLAP = 3
# Consul's and Nomad's servers time no sync, so a disk that holds one up leaves the same lines as a
# process that does not run. Only for such a pair does naming both as `likely` count as right.
INDISTINGUISHABLE = {"consul": {"slow-disk", "stalled"}, "nomad": {"slow-disk", "stalled"}}


@dataclass(frozen=True)
class Cause:
    name: str
    is_shown: bool


@dataclass(frozen=True)
class Result:
    """What was injected in one run, and what `timeline` named."""

    name: str
    row: Row
    system: str
    # As the run itself counted them, which had probes as well as the logs.
    losses: int
    causes: list[Cause]

    def counts(self) -> bool:
        """Whether the run is among those that flapped, of which the target speaks."""
        return not self.row.is_control and self.losses >= LOSSES_OF_A_FLAP

    def names_both(self) -> bool:
        pair = self.causes[:2]
        names = {cause.name for cause in pair if not cause.is_shown}
        return self.row.name in names and names == INDISTINGUISHABLE.get(self.system)

    def is_right(self) -> bool:
        if self.row.is_control:
            return not self.causes
        return self.names_both() or [cause.name for cause in self.causes[:1]] == [self.row.name]

    def shows_a_wrong_cause(self) -> bool:
        return any(cause.is_shown and cause.name != self.row.name for cause in self.causes)

    def named(self) -> str:
        if not self.causes:
            return "none"
        if self.names_both():
            return " or ".join(sorted(cause.name for cause in self.causes[:2]))
        return self.causes[0].name


def examine(keelhaul: str, label_file: Path) -> Result:
    label = json.loads(label_file.read_text())
    # The folder's name says what was injected, so `timeline` is not told it.
    logs = label_file.with_suffix("")
    files = sorted(file.name for file in logs.iterdir())
    command = [keelhaul, "timeline", "--json", *files]
    timeline = subprocess.run(command, cwd=logs, stdout=subprocess.PIPE, text=True, check=False)
    named = json.loads(timeline.stdout)["causes"]
    return Result(
        name=logs.name,
        row=next(row for row in ROWS if row.name == label["row"]),
        system=label["system"],
        losses=label["losses"],
        causes=[Cause(cause["name"], cause["confidence"] == "shown") for cause in named],
    )


def print_table(results: list[Result]) -> None:
    print("| Injected | System | Runs | Flapped | Right | First cause named |")
    print("|---|---|--:|--:|--:|---|")
    for row in ROWS:
        for system in row.systems:
            runs = [result for result in results if result.row == row and result.system == system]
            if not runs:
                continue
            judged = [result for result in runs if result.counts() or row.is_control]
            flapped = "" if row.is_control else len(judged)
            right = sum(result.is_right() for result in judged)
            tally = Counter(result.named() for result in judged).most_common()
            named = ", ".join(f"{cause} ({count})" for cause, count in tally)
            print(f"| {row.name} | {system} | {len(runs)} | {flapped} | {right} | {named} |")


def meets_target(results: list[Result]) -> bool:
    """Also prints the three figures of the target, each with the runs that count against it."""
    flapped = [result for result in results if result.counts()]
    controls = [result for result in results if result.row.is_control]
    missed = [result for result in flapped if not result.is_right()]
    wrongly_shown = [result for result in results if result.shows_a_wrong_cause()]
    false_alarms = [result for result in controls if not result.is_right()]
    right = len(flapped) - len(missed)
    figures = [
        (f"The first cause is right in {right} of {len(flapped)} runs that flapped.", missed),
        (f"A wrong cause is shown in {len(wrongly_shown)} of {len(results)} runs.", wrongly_shown),
        (f"A cause is named in {len(false_alarms)} of {len(controls)} controls.", false_alarms),
    ]
    print()
    for sentence, wrong in figures:
        print(sentence)
        for result in wrong:
            causes = [f"{cause.name}{' (shown)' * cause.is_shown}" for cause in result.causes]
            print(f"  {result.name}: {', '.join(causes) or 'none'}")
    if not flapped or not controls:
        print("That shows too little: the target needs runs that flapped, and controls.")
        return False
    return right >= TARGET * len(flapped) and not wrongly_shown and not false_alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keelhaul", default="keelhaul", help="a name on PATH, or a whole path")
    args = parser.parse_args()
    results = [examine(args.keelhaul, file) for file in sorted(args.folder.glob("*.json"))]
    print_table(results)
    return 0 if meets_target(results) else 1


if __name__ == "__main__":
    sys.exit(main())

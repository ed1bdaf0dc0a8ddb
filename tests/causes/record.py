"""Injects each cause of a flap into real servers in a lab, and keeps their logs for score.py.

A run named ROW-SYSTEM-SEED leaves a folder of that name, which holds the servers' logs and nothing
else. Beside the folder, NAME.json says what was injected. A run that has that file is not repeated.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from injections import ROWS, Row, scenario

# With any other exit code, the harness failed or was interrupted.
EXIT_CODES_OF_VERDICTS = (0, 1, 2)


def record(keelhaul: str, folder: Path, row: Row, system: str, seed: int) -> bool:
    """Makes one run, unless the folder has it. Returns whether the folder then has it."""
    name = f"{row.name}-{system}-{seed}"
    label_file = folder / f"{name}.json"
    if label_file.exists():
        return True
    random = Random(name)
    injection = row.draw(random)
    text = scenario(system, injection, random)
    with tempfile.TemporaryDirectory(prefix="keelhaul-causes-") as scratch:
        scenario_file = Path(scratch, f"{name}.toml")
        scenario_file.write_text(text)
        bundle = Path(scratch, "bundle")
        command = [keelhaul, "run", str(scenario_file), f"--seed={seed}", f"--out={bundle}"]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode not in EXIT_CODES_OF_VERDICTS:
            print(f"{name}: the run broke\n{run.stderr}{run.stdout}", file=sys.stderr)
            return False
        copy_logs(bundle, folder / name)
        summary = json.loads((bundle / "summary.json").read_text())
    losses = summary["checks"]["stability"]["losses"]
    label = {
        "row": row.name,
        "system": system,
        "injected": injection.summary,
        "losses": losses,
        "scenario": text,
    }
    label_file.write_text(json.dumps(label, indent=2) + "\n")
    print(f"{name}: {injection.summary}: {losses} losses", flush=True)
    return True


def copy_logs(bundle: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for log in bundle.glob("nodes/*/server.log"):
        shutil.copyfile(log, destination / f"{log.parent.name}.log")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keelhaul", default="keelhaul", help="the program to run")
    parser.add_argument("--seeds", type=int, nargs="+", required=True, help="a round for each")
    parser.add_argument("--rows", nargs="+", choices=[row.name for row in ROWS], help="only these")
    args = parser.parse_args()
    rows = [row for row in ROWS if args.rows is None or row.name in args.rows]
    recorded = [
        record(args.keelhaul, args.folder, row, system, seed)
        for seed in args.seeds
        for row in rows
        for system in row.systems
    ]
    return 0 if all(recorded) else 1


if __name__ == "__main__":
    sys.exit(main())

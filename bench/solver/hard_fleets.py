#!/usr/bin/env python3
"""Fleets under contention, power caps and unequal dies, planned with default options.

Each part prints its figures beside their targets, and the exit status is 1 on a miss. GPUPLAN names
the command, and HIGHS the general solver.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fleet_cases as cases

SIZES = ((12, 3), (40, 10), (120, 30))
COUNTED_KINDS = ("cost", "p99-mps")
SERVICE_KINDS = (*COUNTED_KINDS, "cluster", "mig-energy")
misses: list[str] = []


@dataclass
class Run:
    output: str
    status: int
    cpu_s: float
    peak_mib: float

    def plan(self) -> dict[str, Any]:
        plan: dict[str, Any] = json.loads(self.output)
        return plan

    def gap(self) -> float:
        return (
            float(abs(self.plan()["bound"] / self.plan()["value"] - 1))
            if self.status == 0
            else 1
        )


def run(*argv: str | Path) -> Run:
    with subprocess.Popen(
        argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    return Run(
        output,
        os.waitstatus_to_exitcode(status),
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
    )


def plan(folder: Path, lines: list[str], *options: str) -> Run:
    workload = cases.write_workload(folder / "workload.xml", lines)
    return run(cases.GPUPLAN, "plan", workload, "--json", *options)


def at_most(what: str, figure: float, target: float) -> str:
    if figure > target:
        misses.append(f"{what}: {figure:.3g}, against {target:g}")
    return f"{figure:.3g}"


def gaps(folder: Path, kinds: list[str], seeds: range) -> None:
    print("kind        mean gap  worst gap  most CPU s  most MiB")
    for kind in kinds:
        if kind in cases.MEASURED_KINDS and "GPUPLAN_TEST_DATA" not in os.environ:
            print(f"{kind:10}  skipped: set GPUPLAN_TEST_DATA")
            continue
        runs = [
            plan(folder, cases.make(kind, jobs, gpus, seed, folder))
            for jobs, gpus in SIZES
            for seed in seeds
        ]
        # These kinds draw their rates with no regard to the cards, so some are proven infeasible.
        runs = [r for r in runs if not (r.status == 3 and kind in SERVICE_KINDS)]
        planned = [r for r in runs if r.status == 0]
        unplanned = at_most(f"{kind}, runs with no plan", len(runs) - len(planned), 0)
        if kind in COUNTED_KINDS:
            found = [r.plan()["value"] - r.plan()["bound"] for r in planned]
            mean = f"{statistics.mean(found):.2f} cards"
            worst = at_most(f"{kind}, cards over the bound", max(found), 1) + " cards"
        else:
            found = [100 * r.gap() for r in planned]
            mean = at_most(f"{kind}, mean gap in %", statistics.mean(found), 1) + "%"
            worst = at_most(f"{kind}, worst gap in %", max(found), 3) + "%"
        seconds = at_most(f"{kind}, CPU seconds", max(r.cpu_s for r in runs), 5)
        memory = at_most(f"{kind}, MiB", max(r.peak_mib for r in runs), 256)
        print(
            f"{kind:10} {mean:>10} {worst:>9} {seconds:>11} {memory:>9}  ({len(runs)} runs, {unplanned} with no plan)",
            flush=True,
        )


def large(folder: Path, kinds: list[str], seeds: range) -> None:
    for kind in (kind for kind in kinds if kind.startswith("dies")):
        done = plan(folder, cases.make(kind, 1200, 300, seeds[0], folder))
        print(
            f"{kind}, 1,200 jobs on 300 dies: gap {at_most(f'large {kind}, gap', 100 * done.gap(), 3)}%,",
            f"{at_most(f'large {kind}, CPU seconds', done.cpu_s, 60)} s of CPU,",
            f"{at_most(f'large {kind}, MiB', done.peak_mib, 1024)} MiB",
            flush=True,
        )


def with_floors(
    lines: list[str], witness: dict[str, Any], fraction: float, rng: random.Random
) -> list[str]:
    """Each job gets a floor below what the witness holds for it, and a weight that hides it."""
    shares = {
        p["job"]: p["share"] * (1 - p.get("margin", 0))
        for gpu in witness["gpus"]
        for p in gpu["partitions"]
    }
    jobs = [
        f'<job name="{name}" profile="{name}.csv" weight="{rng.randint(1, 3)}" min-share="{fraction * share:.6g}"/>'
        for name, share in sorted(shares.items())
    ]
    return [line for line in lines if not line.startswith("<job")] + jobs


def planted(folder: Path, kinds: list[str], seeds: range) -> None:
    """Mostly small fleets, where the floors leave the fewest ways to pack."""
    failed = tried = 0
    kinds = [kind for kind in kinds if kind not in (*SERVICE_KINDS, "energy")]
    for seed in seeds:
        kind = kinds[seed % len(kinds)]
        jobs, gpus = SIZES[
            (seed // len(kinds) % 10 == 8) + 2 * (seed // len(kinds) % 50 == 9)
        ]
        lines = cases.make(kind, jobs, gpus, seed, folder)
        witness = plan(folder, lines)
        done = plan(
            folder, with_floors(lines, witness.plan(), 0.97, random.Random(seed))
        )
        tried += 1
        if done.status:
            failed += 1
            print(f"{kind}, {jobs} jobs, seed {seed}: exit {done.status}", flush=True)
    print(
        f"Floors at 97% of a known plan's: no plan for {at_most('planted', failed, 0)} of {tried}"
    )


def changes(folder: Path, kinds: list[str], seeds: range) -> None:
    """None of these can lower the optimum, so none may lose more than its own gap."""
    worst = beyond = 0.0
    for kind in (kind for kind in kinds if kind not in cases.MEASURED_KINDS):
        for seed in seeds:
            lines = cases.make(kind, *SIZES[0], seed, folder)
            head = [line for line in lines if not line.startswith("<job")]
            jobs = lines[len(head) :]
            eased = [
                re.sub(r'min-share="[^"]*"', 'min-share="0.01"', jobs[0]),
                *jobs[1:],
            ]
            original = plan(folder, lines)
            if original.status:
                continue
            first = original.plan()
            sign = -1 if kind in (*SERVICE_KINDS, "energy") else 1
            for changed in (head + jobs[::-1], [*head, head[-1], *jobs], head + eased):
                done = plan(folder, changed)
                loss = (
                    sign
                    * (first["value"] - done.plan()["value"])
                    / done.plan()["value"]
                )
                worst, beyond = max(worst, loss), max(beyond, loss - done.gap() - 1e-7)
    print(
        f"Reordered, enlarged or eased: at worst {100 * worst:.2f}% worse,",
        f"and {at_most('loss beyond the gap', 100 * beyond, 0)}% beyond the gap",
    )


def linear_fleet(
    folder: Path, jobs: int, gpus: int, seed: int, capped: bool
) -> tuple[list[str], str]:
    """V100s at measured clocks, or at one clock with unequal caps, and their direct MILP."""
    rng = random.Random(seed)
    with open(
        Path(os.environ["GPUPLAN_TEST_DATA"]) / "data/v100-fleet/sgemm.csv"
    ) as table:
        measured = [float(row["mhz"]) for row in csv.DictReader(table)]
    clocks = [1400.0] * gpus if capped else rng.sample(measured, gpus)
    caps = [rng.randint(150, 220) for _ in clocks]
    lines = ['<workload version="1" ignore-contention="true">']
    for gpu, mhz in enumerate(clocks):
        device = f'<device version="1" name="v{gpu}" sms="80" boost-mhz="{mhz}" settable="none"/>'
        (folder / f"v{gpu}.xml").write_text(device)
        lines.append(
            f'<gpu device="v{gpu}.xml"' + f' power-cap-w="{caps[gpu]}"' * capped + "/>"
        )
    objective, rows, names = [], [], []
    sms: list[list[str]] = [[] for _ in clocks]
    watts: list[list[str]] = [[] for _ in clocks]
    for j in range(jobs):
        job, weight = cases.draw_job(rng), rng.choice([1, 1, 2, 3])
        floor = round(gpus / jobs * rng.uniform(0.3, 0.9), 3) * (rng.random() < 0.5)
        points = {n: job.at(cases.Card(80, 900, 260, 0.4), n) for n in range(1, 81)}
        text = "".join(
            f'<point sms="{n}" throughput="{p[0]:.9g}" power-w="{p[2]:.9g}" clock-share="1"/>'
            for n, p in points.items()
        )
        (folder / f"j{j}.xml").write_text(
            f'<profile version="1" mhz="1400">{text}</profile>'
        )
        lines.append(
            f'<job name="j{j}" profile="j{j}.xml" weight="{weight}" min-share="{floor}"/>'
        )
        choices = []
        for gpu, mhz in enumerate(clocks):
            for n, (throughput, _, power) in points.items():
                share, name = (
                    throughput * mhz / (points[80][0] * max(clocks)),
                    f"x{j}_{gpu}_{n}",
                )
                if share >= floor:
                    choices.append(name)
                    objective.append(f"{weight * share:.9g} {name}")
                    sms[gpu].append(f"{n} {name}")
                    watts[gpu].append(f"{power:.9g} {name}")
        rows.append("\n + ".join(choices) + " = 1")
        names += choices
    rows += ["\n + ".join(terms) + " <= 80" for terms in sms]
    rows += [
        "\n + ".join(terms) + f" <= {cap}" for terms, cap in zip(watts, caps) if capped
    ]
    return lines, "\n".join(
        [
            "Maximize",
            "\n + ".join(objective),
            "Subject To",
            *rows,
            "Binary",
            *names,
            "End\n",
        ]
    )


def against_highs(folder: Path, _: list[str], seeds: range) -> None:
    """Both solve to a gap of 1%. HiGHS is stopped at a minute, which then counts as its time."""
    ratios = []
    (folder / "highs.options").write_text(
        f"time_limit = 60\nmip_rel_gap = 0.01\nlog_file = {folder}/highs.log\n"
    )
    for capped, (jobs, gpus), seed in (
        (c, size, s) for c in (False, True) for size in SIZES for s in seeds
    ):
        lines, milp = linear_fleet(folder, jobs, gpus, seed, capped)
        (folder / "direct.lp").write_text(milp)
        ours = plan(folder, lines, "--gap", "0.01")
        theirs = run(
            os.environ.get("HIGHS", "highs"),
            "--options_file",
            folder / "highs.options",
            folder / "direct.lp",
        )
        logged = dict(re.findall(r"(Primal bound|Dual bound) +(\S+)", theirs.output))
        ratios.append(theirs.cpu_s / ours.cpu_s if ours.gap() <= 0.01 else 1)
        print(
            f"{'caps' if capped else 'clocks'}, {jobs} jobs: {ours.plan()['value']:.5g} of at most",
            f"{ours.plan()['bound']:.5g} in {ours.cpu_s:.3f} s; HiGHS {float(logged['Primal bound']):.5g}",
            f"of at most {float(logged['Dual bound']):.5g} in {theirs.cpu_s:.2f} s",
            flush=True,
        )
    ratio = statistics.geometric_mean(ratios)
    print(f"{ratio:.1f} times faster than HiGHS, by the geometric mean of CPU time")
    at_most("HiGHS's speed over ours", 1 / ratio, 1 / 20)


def main() -> int:
    parts = {
        "gaps": gaps,
        "large": large,
        "planted": planted,
        "changes": changes,
        "highs": against_highs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--kinds", nargs="+", choices=cases.KINDS, default=list(cases.KINDS)
    )
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--first-seed",
        type=int,
        default=11,
        help="the constants were tuned on seeds up to 10, and from 101 to 110",
    )
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[chosen.part](
            Path(folder),
            chosen.kinds,
            range(chosen.first_seed, chosen.first_seed + chosen.seeds),
        )
    for miss in misses:
        print(f"Missed: {miss}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())

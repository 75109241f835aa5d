"""How time and memory grow with the job, how fast commands start, and whether two runs share two cores fairly."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import command, report
from sparring.envs.core.side import Side


def lattice(width: int, height: int) -> str:
    """A maze of pillars, with two ghosts."""
    rows = [
        ["%" if y in (0, height - 1) or x in (0, width - 1) or x % 2 == y % 2 == 0 else "." for x in range(width)]
        for y in range(height)
    ]
    rows[1][1], rows[1][-2], rows[-2][-2] = "P", "G", "G"
    return "\n".join(map("".join, rows))


def tenfold(label: str, small: str, large: str) -> None:
    (seconds, megabytes), (more_seconds, more_megabytes) = command(small), command(large)
    note = f"{seconds:.1f} s and {megabytes:.0f} MB, then {more_seconds:.1f} s and {more_megabytes:.0f} MB"
    report(f"ten times the {label}", more_seconds / seconds, "x the time", note)


def run(game: Side) -> None:
    command("evaluate pacman expectimax reflex --episodes 1")
    for words in ("--help", "evaluate pacman expectimax --episodes 1"):
        report(words, median(command(words)[0] for _ in range(5)), "s")
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "1.lay").write_text(lattice(21, 11))
        (folder / "10.lay").write_text(lattice(69, 33))
        short = "threads=1 device=cpu evaluation.times=1 evaluation.episodes=20 evaluation.baselines=[]"
        ppo = f"train pacman-ppo steps=1e6 {short}"
        tenfold(
            "maze area, PPO", *(f"{ppo} game=pacman:layout={folder}/{n}.lay --out {folder}/area{n}" for n in (1, 10))
        )
        tenfold("episodes, evaluate", *(f"evaluate pacman reflex --threads 1 --episodes {n}0000" for n in (1, 10)))
        tenfold(
            "traces, record",
            *(f"record pacman reflex --threads 1 --episodes {2000 * n} --out {folder}/{n}" for n in (1, 10)),
        )
        clone = f"train pacman-clone clone.epochs=1 {short}"
        tenfold("traces, clone", *(f"{clone} traces={folder}/{n} --out {folder}/clone{n}" for n in (1, 10)))
        for name, words in (("one-thread", ppo), ("default", "train pacman-ppo steps=4e6")):
            alone = command(f"{words} --out {folder}/{name}")[0]
            with ThreadPoolExecutor() as pool:
                together = max(pool.map(command, [f"{words} --out {folder}/{name}{n}" for n in range(2)]))[0]
            report(f"two {name} runs at once", together / alone, "x the time", "of one alone")

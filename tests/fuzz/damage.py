"""Damages a database at random, and then reads it and appends to it.

    python -m tests.fuzz.damage TRIALS [--first SEED] [--forged]

Each step must give the right answer, or an error that names the damaged file. With --forged, the
damage is behind valid checksums, so any answer will do, and any steed.Error but a lack of memory.
"""

import argparse
import faulthandler
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import steed
from tests.fuzz import specimens
from tests.fuzz.forgery import forged, put_part
from tests.support.routes import LAYOUTS

_HANG_SECONDS = 120


def _damage(random, path):
    data = bytearray(path.read_bytes())
    if not data:
        data += random.randbytes(random.randrange(1, 40))
    elif random.random() < 0.2:
        # SQLite takes a file of whole pages, or of none, more kindly.
        cut = random.randrange(len(data))
        del data[random.choice((cut, cut, cut // 4096 * 4096)) :]
    else:
        for _ in range(random.choice((1, 1, 1, 4))):
            # Most of a catalog is the zeros of unused space, and its headers are small.
            places = [random.randrange(len(data)) for _ in range(30)]
            place = next((place for place in places if data[place]), places[0])
            place = random.choice((place, place, place, place // 4096 * 4096 + place % 112))
            data[min(place, len(data) - 1)] ^= random.choice((1 << random.randrange(8), 255))
    path.write_bytes(data)


def _outcomes(path, steps):
    """(name, the text of the result or an error) for each step."""
    try:
        db = steed.connect(path, threads=1)
    except steed.Error as error:
        yield "connect", error
        return
    with db:
        for name, step in steps.items():
            try:
                yield name, repr(step(db))
            except steed.Error as error:
                yield name, error


class Specimen:
    def __init__(self, directory, source, layout):
        self.original = directory / f"{source}-{layout}"
        self.path = directory / "copy"
        self.readings = specimens.readings(source)
        self.steps = self.readings | {
            "append": lambda db: specimens.append(db, source),
            "appended": self.readings["export"],
        }
        specimens.create(self.original, source, layout)
        self._copy()
        self.right = dict(_outcomes(self.path, self.steps))
        assert [error for error in self.right.values() if type(error) is not str] == []
        with steed.connect(self.original) as db:
            self.parts = [part.file for part in db.table("t")._current().parts]

    def _copy(self):
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.copytree(self.original, self.path)

    def damage(self, random):
        """Whether it was noticed."""
        self._copy()
        parts = [self.path / "parts" / part for part in self.parts]
        locks = sorted((self.path / "locks").iterdir())
        file = random.choice(
            random.choices((parts, [self.path / "catalog.sqlite"], locks), (9, 9, 1))[0]
        )
        _damage(random, file)
        errors = set()
        for name, outcome in _outcomes(self.path, self.steps):
            if isinstance(outcome, steed.Error):
                errors.add(name)
                assert str(file) in str(outcome), f"{file.name}: {name}: {outcome}"
            else:
                right = self.right["export" if "append" in errors else name]
                assert outcome == right, f"{file.name}: {name}: a wrong answer"
        assert all(part.exists() for part in parts), f"{file.name}: a part was removed"
        return bool(errors)

    def forge(self, random):
        self._copy()
        file = random.choice((self.parts[0], *self.parts))
        put_part(self.path, "t", file, forged(random, (self.path / "parts" / file).read_bytes()))
        layout = random.choice(LAYOUTS)
        steps = self.readings | {
            "arrow": lambda db: db.sql("FROM t").to_arrow(),
            "csv": lambda db: db.sql("FROM t").write(self.path / "out.csv"),
            "check": lambda db: db.check(),
            "inspect": lambda db: db.table("t").inspect(),
            "convert": lambda db: db.table("t").convert(layout),
            "compact": lambda db: db.compact(),
            "converted": self.readings["documents"],
        }
        errors = [o for _, o in _outcomes(self.path, steps) if isinstance(o, steed.Error)]
        assert not any("out of memory" in str(error) for error in errors), errors
        return bool(errors)


def run(directory, seeds, is_forged):
    """How many trials were "noticed", "harmless" and "failed"."""
    made = [Specimen(directory, *form) for form in specimens.FORMS]
    tally = Counter()
    for seed in seeds:
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True, file=sys.__stderr__)
        (directory / "seed").write_text(str(seed))  # For a crash, which leaves the directory.
        specimen = made[seed % len(made)]
        try:
            noticed = (specimen.forge if is_forged else specimen.damage)(Random(seed))
            tally["noticed" if noticed else "harmless"] += 1
        except Exception:
            tally["failed"] += 1
            print(f"seed {seed}:", traceback.format_exc(-3), flush=True)
        finally:
            faulthandler.cancel_dump_traceback_later()
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trials", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--forged", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="steed-damage-") as directory:
        print(f"The seed under way is in {directory}/seed", flush=True)
        seeds = range(options.first, options.first + options.trials)
        tally = run(Path(directory), seeds, options.forged)
    print(dict(tally))
    sys.exit(tally["failed"] > 0)


if __name__ == "__main__":
    main()

"""Made-up text in several scripts, with the word frequencies of a natural language."""

from dataclasses import dataclass
from functools import cache
from itertools import product

from datasets.chance import Dice, weighted

VOCABULARY_SIZE = 20_000
DRAWS = 100_000


@dataclass(frozen=True, eq=False)
class Script:
    name: str
    syllables: list[str]  # The commonest first.
    space: str = " "


def _characters(first: int, count: int, step: int = 1) -> list[str]:
    return [chr(first + i * step) for i in range(count)]


def _latin(vowels: str) -> list[str]:
    onsets = ["", *"tsnrlmdchpbwfgkvjz", "th", "st", "ch", "pr", "sh", "br"]
    return [a + b + c for c, a, b in product(["", *"nrstld", "ng"], onsets, vowels)]


LATIN = Script("latin", _latin("eaoiu"))
ACCENTED = Script("accented", _latin("eaoiu" * 3 + "éãíñ"))
JAPANESE = Script("japanese", _characters(0x3042, 160) + _characters(0x4E00, 1800, 11), "")
ARABIC = Script("arabic", [a + b for a, b in product(_characters(0x627, 20), "الويمن")])
HANGUL = Script("hangul", _characters(0xAC00, 790, 14))
THAI = Script("thai", [a + b for a, b in product(_characters(0xE01, 46), "าะเนร")], "")
CYRILLIC = Script("cyrillic", [a + b for a, b in product("нтсрвлкмдпзбгч", "оеаиуыя")])
EMOJI = _characters(0x1F600, 64) + _characters(0x2728, 30, 2) + _characters(0x1F330, 400)

_SCRIPTS = {
    **dict.fromkeys(["es", "pt", "fr", "tr", "de", "pl", "sv", "cs", "vi", "ca"], ACCENTED),
    **dict.fromkeys(["ja", "zh", "zh-cn", "zh-tw"], JAPANESE),
    **dict.fromkeys(["ar", "fa", "ur"], ARABIC),
    **dict.fromkeys(["ru", "uk"], CYRILLIC),
    "ko": HANGUL,
    "th": THAI,
}
_ENDINGS = weighted({"": 12, ".": 4, "!": 2, "?": 1, "...": 1})


def script_of(language: str) -> Script:
    return _SCRIPTS.get(language, LATIN)


@cache
def vocabulary(script: Script) -> list[str]:
    """List a script's words, the commonest, which are also the shortest, first."""
    dice = Dice(script.name)
    words = []
    for rank in range(VOCABULARY_SIZE):
        length = 1 if rank < 60 else dice.between(2, 4 if rank < 2000 else 5)
        words.append("".join([dice.favourite(script.syllables, 0.7) for _ in range(length)]))
    return words


@cache
def _running_text(script: Script) -> list[str]:
    """Repeat words by their frequency, so that a sentence is one call of `choices`."""
    dice, words = Dice(f"{script.name} text"), vocabulary(script)
    return [dice.favourite(words, 1.02) for _ in range(DRAWS)]


def word(dice: Dice, script: Script = LATIN) -> str:
    """Pick any word, common or not."""
    return dice.pick(vocabulary(script))


def phrase(dice: Dice, length: int, script: Script = LATIN) -> str:
    """Write about `length` characters of running text."""
    count = max(1, length // (5 if script.space else 3))
    return script.space.join(dice.choices(_running_text(script), k=count))[:length].rstrip()


def sentence(dice: Dice, length: int, script: Script = LATIN) -> str:
    return phrase(dice, length, script).capitalize() + dice.pick(_ENDINGS)


def emoji(dice: Dice) -> str:
    return "".join([dice.favourite(EMOJI, 0.9) for _ in range(dice.streak(1, 0.4))])


def handle(dice: Dice) -> str:
    """Make an account name of about ten characters."""
    stem = word(dice)[:7] + dice.pick(("", "", "_")) + word(dice)[: dice.between(1, 6)]
    if dice.chance(0.3):
        stem += str(dice.between(0, 1000))
    return stem.capitalize() if dice.chance(0.3) else stem


def full_name(dice: Dice, script: Script = LATIN) -> str:
    return script.space.join([word(dice, script)[:6].capitalize() for _ in range(2)])


def slug(dice: Dice, length: int) -> str:
    return phrase(dice, length).replace(" ", "-")


def web_address(dice: Dice, path_length: int) -> str:
    host = dice.favourite(vocabulary(LATIN), 0.9)
    path = dice.token(8) if dice.chance(0.5) else slug(dice, 2 * path_length)
    return f"{dice.pick(('http', 'https'))}://{host}.example/{path}"

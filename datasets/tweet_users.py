"""The authors of tweets. Each is a function of the seed and a rank, and never changes."""

import time
from dataclasses import dataclass
from functools import cache, lru_cache

from datasets import words
from datasets.chance import URL_SAFE, Dice, Document, weighted

START_SECONDS = 1_495_000_000
POPULATION = 20_000_000
CELEBRITIES = 400_000

_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_RARE_LANGUAGES = "nl pl zh-cn zh-tw sv ca fi el cs fa he hu uk da no ro vi hi ur fil"
LANGUAGES = weighted(
    {"en": 390, "ja": 240, "es": 110, "pt": 60, "ar": 45, "ko": 30, "fr": 25, "tr": 20}
    | {"th": 15, "ru": 15, "id": 12, "it": 7, "de": 6}
    | dict.fromkeys(_RARE_LANGUAGES.split(), 1)
)
# Background, link, sidebar border, sidebar fill and text.
_DEFAULT_COLORS = ["C0DEED", "1DA1F2", "C0DEED", "DDEEF6", "333333"]


@dataclass(frozen=True)
class Identity:
    """What a mention or a reply shows of a user; far cheaper to make than a profile."""

    id: int
    name: str
    screen_name: str
    language: str
    joined: int


def snowflake(milliseconds: int, low_bits: int) -> int:
    """Make an id that sorts by time, with 22 low bits to tell machines and calls apart."""
    return (milliseconds - _SNOWFLAKE_EPOCH_MS) << 22 | low_bits


def twitter_date(seconds: int) -> str:
    # Unlike strftime, asctime names days and months in English under every locale.
    weekday, month, day, clock, year = time.asctime(time.gmtime(seconds)).split()
    return f"{weekday} {month} {day:0>2} {clock} +0000 {year}"


def with_string(key: str, number: int | None) -> Document:
    """Give an id and its twin, which repeats it as a string."""
    return {key: number, f"{key}_str": None if number is None else str(number)}


def any_user(dice: Dice) -> int:
    return dice.zipf(POPULATION, 0.8, 50)


def celebrity(dice: Dice) -> int:
    """Draw one of the much-followed accounts, whose ranks are negative."""
    return -1 - dice.zipf(CELEBRITIES, 0.8, 20)


@lru_cache(maxsize=20_000)
def identity(seed: int, rank: int) -> Identity:
    dice = Dice(f"{seed} identity {rank}")
    language = dice.pick(LANGUAGES)
    if dice.chance(0.27):
        joined = START_SECONDS - dice.between(86_400, 40_000_000)
        user_id = snowflake(joined * 1000 + dice.between(0, 1000), dice.getrandbits(22))
    else:
        age = dice.random() ** 0.45
        joined = START_SECONDS - 40_000_000 - int(age * 230_000_000)
        user_id = 10_000_000 + int((1 - age) ** 1.5 * 4.9e9) + dice.between(0, 1_000_000)
    name = words.full_name(dice, words.script_of(language) if dice.chance(0.7) else words.LATIN)
    if dice.chance(0.15):
        name += words.emoji(dice)
    return Identity(user_id, name, words.handle(dice), language, joined)


@lru_cache(maxsize=5_000)
def profile(seed: int, rank: int) -> Document:
    """Make a `user` object. It is cached, so callers must not change it."""
    who, dice, famous = identity(seed, rank), Dice(f"{seed} profile {rank}"), rank < 0
    script = words.script_of(who.language)
    followers = dice.magnitude(4.4, 1.1) if famous else dice.magnitude(2.5, 0.8)
    zone, offset = None, None
    if dice.chance(0.78 if famous else 0.52):
        zone, offset = dice.favourite(_time_zones())
    return {
        **with_string("id", who.id),
        "name": who.name,
        "screen_name": who.screen_name,
        "location": _location(dice, script) if dice.chance(0.63) else None,
        "url": words.web_address(dice, 12) if dice.chance(0.55 if famous else 0.33) else None,
        "description": _biography(dice, script) if famous or dice.chance(0.83) else None,
        "protected": False,
        "verified": dice.chance(0.25 if famous else 0.008),
        "followers_count": followers,
        "friends_count": dice.magnitude(2.45, 0.65),
        "listed_count": int(followers * dice.random() ** 2 / 20),
        "favourites_count": dice.magnitude(2.8, 1.1),
        "statuses_count": 1 + dice.magnitude(3.8, 0.8),
        "created_at": twitter_date(who.joined),
        "utc_offset": offset,
        "time_zone": zone,
        "geo_enabled": dice.chance(0.35),
        "lang": who.language,
        "contributors_enabled": False,
        "is_translator": dice.chance(0.001),
        **_appearance(dice, who),
        "following": None,
        "follow_request_sent": None,
        "notifications": None,
    }


@cache
def _time_zones() -> list[tuple[str, int]]:
    dice = Dice("time zones")
    return [
        (words.full_name(dice) + dice.pick(("", " Time")), 3600 * dice.between(-11, 14))
        for _ in range(150)
    ]


def _location(dice: Dice, script: words.Script) -> str:
    place = dice.favourite(words.vocabulary(script), 0.8).capitalize()
    return f"{place}, {words.word(dice, script).capitalize()}" if dice.chance(0.75) else place


def _biography(dice: Dice, script: words.Script) -> str:
    text = words.sentence(dice, dice.between(5, 160), script)
    return f"{text} {words.emoji(dice)}" if dice.chance(0.3) else text


def _appearance(dice: Dice, who: Identity) -> Document:
    default = dice.chance(0.5)
    colors = _DEFAULT_COLORS
    background = "abs.example.com/images/themes/theme1/bg.png"
    if default and who.joined > START_SECONDS - 40_000_000:
        colors, background = ["F5F8FA", *colors[1:]], ""
    elif not default:
        colors = [
            dice.hex(6).upper() if dice.chance(own) else dice.pick(("000000", "FFFFFF", usual))
            for usual, own in zip(colors, (0.2, 0.3, 0.05, 0.12, 0.1), strict=True)
        ]
        if dice.chance(0.5):
            folder = f"profile_background_images/{dice.between(10**8, 10**9)}"
            background = f"pbs.example.com/{folder}/{dice.token(8, URL_SAFE)}.jpeg"
        else:
            background = f"abs.example.com/images/themes/theme{1 + dice.zipf(19, 1.1)}/bg.gif"

    changed = START_SECONDS - dice.between(0, START_SECONDS - who.joined) // 4
    faceless = dice.chance(0.04)
    image = "abs.example.com/sticky/default_profile_images/default_profile_normal.png"
    if not faceless:
        image_id = snowflake(changed * 1000 + dice.between(0, 1000), dice.getrandbits(10) << 12)
        image = f"pbs.example.com/profile_images/{image_id}/{dice.token(8, URL_SAFE)}_normal.jpg"
    banner = f"https://pbs.example.com/profile_banners/{who.id}/{changed + dice.between(0, 9999)}"
    return {
        "profile_background_color": colors[0],
        "profile_background_image_url": background and f"http://{background}",
        "profile_background_image_url_https": background and f"https://{background}",
        "profile_background_tile": not default and dice.chance(0.4),
        "profile_link_color": colors[1],
        "profile_sidebar_border_color": colors[2],
        "profile_sidebar_fill_color": colors[3],
        "profile_text_color": colors[4],
        "profile_use_background_image": default or dice.chance(0.6),
        "profile_image_url": f"http://{image}",
        "profile_image_url_https": f"https://{image}",
        **({"profile_banner_url": banner} if dice.chance(0.84) else {}),
        "default_profile": default,
        "default_profile_image": faceless,
    }

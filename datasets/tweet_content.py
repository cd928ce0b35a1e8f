"""What a tweet says: its text, the entities that point into the text, media and places."""

from dataclasses import dataclass, field
from math import gcd

from datasets import words
from datasets.chance import URL_SAFE, Dice, Document, weighted
from datasets.tweet_users import Identity, any_user, celebrity, identity, with_string

TEXT_LIMIT = 140
_ENTITY_KINDS = ("hashtags", "urls", "user_mentions", "symbols")
_MEDIA_TYPES = weighted({"photo": 81, "video": 14, "animated_gif": 5})
_SCREENS = [(1200, 675), (1280, 720), (750, 1334), (1024, 768), (1536, 2048), (640, 640)]
_PLACE_TYPES = weighted({"city": 16, "admin": 2, "country": 1, "poi": 1})


@dataclass
class Content:
    """A text under construction, which keeps each entity's indices true as it grows."""

    text: str = ""
    entities: dict[str, list[Document]] = field(
        default_factory=lambda: {kind: [] for kind in _ENTITY_KINDS}
    )
    media: list[Document] = field(default_factory=list)

    def say(self, text: str) -> list[int]:
        """Append text, and give its indices."""
        self.text += f" {text}" if self.text else text
        return [len(self.text) - len(text), len(self.text)]

    def add(self, kind: str, text: str, entity: Document) -> None:
        self.entities[kind].append({**entity, "indices": self.say(text)})

    def mention(self, who: Identity) -> None:
        entity = {"screen_name": who.screen_name, "name": who.name, **with_string("id", who.id)}
        self.add("user_mentions", f"@{who.screen_name}", entity)

    def link(self, dice: Dice, address: str) -> None:
        short, shown = _short_link(dice), address.partition("://")[2]
        shown = shown if len(shown) <= 26 else f"{shown[:25]}…"
        self.add("urls", short, {"url": short, "expanded_url": address, "display_url": shown})

    def quote(self, other: "Content", limit: int, media_fields: Document) -> None:
        """Append as much of `other` as fits in `limit`, with the entities that stay whole."""
        shift = len(self.text) + bool(self.text)
        fits = shift + len(other.text) <= limit
        kept = other.text if fits else other.text[: limit - shift - 1]
        self.say(kept if fits else f"{kept}…")

        def moved(entities: list[Document], extra: Document) -> list[Document]:
            return [
                {**entity, "indices": [i + shift for i in entity["indices"]], **extra}
                for entity in entities
                if entity["indices"][1] <= len(kept)
            ]

        for kind in _ENTITY_KINDS:
            self.entities[kind] += moved(other.entities[kind], {})
        self.media += moved(other.media, media_fields)

    def display_range(self) -> list[int]:
        return [0, self.media[0]["indices"][0] - 1 if self.media else len(self.text)]

    def entity_fields(self, extended: bool = False) -> Document:
        """Give `entities` and `extended_entities`. A classic `entities` shows one still photo."""
        if not self.media:
            return {"entities": self.entities}
        shown = self.media
        if not extended:
            still = {key: value for key, value in shown[0].items() if key != "video_info"}
            shown = [still | {"type": "photo"}]
        return {
            "entities": {**self.entities, "media": shown},
            "extended_entities": {"media": self.media},
        }


def compose(dice: Dice, seed: int, content: Content, script: words.Script, length: int) -> None:
    """Add words, mentions, tags and links to `content`."""
    for _ in range(dice.streak(0.09, 0.35)):
        content.mention(identity(seed, celebrity(dice) if dice.chance(0.5) else any_user(dice)))
    content.say(words.sentence(dice, length, script))
    if dice.chance(0.25):
        content.say(words.emoji(dice))
    for _ in range(dice.streak(0.29, 0.55)):
        known = words.vocabulary(script if dice.chance(0.6) else words.LATIN)
        rank = dice.zipf(len(known) * 10, 1.05, 4)
        tag = known[-1 - rank % len(known)].capitalize() + known[rank // len(known)]
        content.add("hashtags", f"#{tag}", {"text": tag})
    for _ in range(dice.streak(0.002, 0.3)):
        symbol = words.word(dice)[:4].upper()
        content.add("symbols", f"${symbol}", {"text": symbol})
    for _ in range(dice.streak(0.23, 0.06)):
        content.link(dice, words.web_address(dice, 20))


def attach_media(dice: Dice, content: Content, who: Identity, status_id: int) -> None:
    short, kind = _short_link(dice), dice.pick(_MEDIA_TYPES)
    indices = content.say(short)
    page = f"https://example.com/{who.screen_name}/status/{status_id}"
    source: Document = {}
    if dice.chance(0.09):
        source = media_source(status_id - (dice.getrandbits(36) << 12), dice.between(10**7, 2**32))
    for _ in range(min(4, dice.streak(1, 0.38)) if kind == "photo" else 1):
        media_id = status_id - (dice.getrandbits(24) << 12)
        folder = "media" if kind == "photo" else f"ext_tw_video_thumb/{media_id}/pu/img"
        file = f"pbs.example.com/{folder}/DA{dice.token(10, URL_SAFE)}AA{dice.token(1)}.jpg"
        width, height = dice.pick(_SCREENS)
        if dice.chance(0.6):
            width, height = dice.between(300, 1500), dice.between(250, 1500)
        item = {
            **with_string("id", media_id),
            "indices": indices,
            "media_url": f"http://{file}",
            "media_url_https": f"https://{file}",
            "url": short,
            "display_url": f"pic.example.com/{short[-10:]}",
            "expanded_url": f"{page}/{'video' if kind == 'video' else 'photo'}/1",
            "type": kind,
            "sizes": _sizes(dice, width, height),
            **source,
        }
        if kind != "photo":
            item["video_info"] = _video_info(dice, kind, media_id, width, height)
        content.media.append(item)


def media_source(status_id: int, user_id: int) -> Document:
    return with_string("source_status_id", status_id) | with_string("source_user_id", user_id)


def whereabouts(dice: Dice, share: float) -> Document:
    """Give `geo`, `coordinates` and `place`, which are null in all but `share` of tweets."""
    if not dice.chance(share):
        return {"geo": None, "coordinates": None, "place": None}
    place = _place(Dice(f"place {dice.zipf(50_000, 0.8, 5)}"))
    if dice.chance(0.7):
        return {"geo": None, "coordinates": None, "place": place}
    point = [round(x + dice.random() / 10, 8) for x in place["bounding_box"]["coordinates"][0][0]]
    return {
        "geo": {"type": "Point", "coordinates": point[::-1]},
        "coordinates": {"type": "Point", "coordinates": point},
        "place": place,
    }


def _short_link(dice: Dice) -> str:
    return f"https://t.test/{dice.token(10)}"


def _sizes(dice: Dice, width: int, height: int) -> Document:
    sizes = [("thumb", {"w": min(width, 150), "h": min(height, 150), "resize": "crop"})]
    for name, bound in (("small", 680), ("medium", 1200), ("large", 2048)):
        scale = min(1.0, bound / max(width, height))
        sizes.append((name, {"w": int(width * scale), "h": int(height * scale), "resize": "fit"}))
    # The real stream lists these in any order: its main source of keys out of order.
    dice.shuffle(sizes)
    return dict(sizes)


def _video_info(dice: Dice, kind: str, media_id: int, width: int, height: int) -> Document:
    divisor = gcd(width, height)
    info: Document = {"aspect_ratio": [width // divisor, height // divisor]}
    if kind == "animated_gif":
        url = f"https://video.example.com/tweet_video/{dice.token(15, URL_SAFE)}.mp4"
        return info | {"variants": [{"bitrate": 0, "content_type": "video/mp4", "url": url}]}
    folder = f"https://video.example.com/ext_tw_video/{media_id}/pu"
    variants: list[Document] = [
        {"content_type": content_type, "url": f"{folder}/pl/{dice.token(16, URL_SAFE)}.{suffix}"}
        for content_type, suffix in (("application/x-mpegURL", "m3u8"), ("video/dash+xml", "mpd"))
    ]
    for bitrate, lines in ((320_000, 180), (832_000, 360), (2_176_000, 720))[: dice.between(1, 4)]:
        url = f"{folder}/vid/{lines * width // height}x{lines}/{dice.token(16, URL_SAFE)}.mp4"
        variants.append({"bitrate": bitrate, "content_type": "video/mp4", "url": url})
    dice.shuffle(variants)
    return info | {"duration_millis": dice.between(3000, 140_000), "variants": variants}


def _place(dice: Dice) -> Document:
    place_id, name = dice.hex(16), words.word(dice, words.ACCENTED).capitalize()
    country = words.vocabulary(words.ACCENTED)[-1 - dice.zipf(120, 1.2)].capitalize()
    west, south = round(dice.uniform(-125, 145), 6), round(dice.uniform(-40, 60), 6)
    east, north = round(west + 0.1 + dice.random(), 6), round(south + 0.1 + dice.random(), 6)
    return {
        "id": place_id,
        "url": f"https://api.example.com/1.1/geo/id/{place_id}.json",
        "place_type": dice.pick(_PLACE_TYPES),
        "name": name,
        "full_name": f"{name}, {country}",
        "country_code": country[:2].upper(),
        "country": country,
        "bounding_box": {
            "type": "Polygon",
            "coordinates": [[[west, south], [west, north], [east, north], [east, south]]],
        },
        "attributes": {},
    }

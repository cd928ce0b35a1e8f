"""Events of the Bluesky firehose, as its Jetstream service gives them in JSON."""

from collections.abc import Callable
from hashlib import shake_128

import orjson

from datasets import words
from datasets.chance import Dice, Document, alphabet, iso_milliseconds, weighted

START_MICROSECONDS = 1_732_206_349_000_000
MICROSECONDS_PER_EVENT = 700

_BASE32 = alphabet("abcdefghijklmnopqrstuvwxyz234567")
_SORTABLE_BASE32 = "234567abcdefghijklmnopqrstuvwxyz"
_DIGIT_PAIRS = [high + low for high in _SORTABLE_BASE32 for low in _SORTABLE_BASE32]
_LANGUAGES = weighted(
    {"en": 62, "ja": 14, "pt": 7, "es": 5, "de": 4, "fr": 3, "ko": 2, "nl": 1, "th": 1, "ru": 1}
)


def line(dice: Dice, seed: int, index: int) -> bytes:
    now = START_MICROSECONDS + index * MICROSECONDS_PER_EVENT
    now += dice.between(0, MICROSECONDS_PER_EVENT)
    did = _did(seed, dice.zipf(180_000, 0.9, 250))
    event: Document = {"did": did, "time_us": now}
    if dice.chance(0.994):
        event |= {"kind": "commit", "commit": _commit(dice, seed, now)}
    else:
        notice = {"did": did, "seq": 3_900_000_000 + index, "time": iso_milliseconds(now)}
        if dice.chance(0.5):
            notice["handle"] = f"{words.handle(dice).lower()}.bsky.example"
            event |= {"kind": "identity", "identity": notice}
        elif dice.chance(0.9):
            event |= {"kind": "account", "account": {"active": True, **notice}}
        else:
            notice["status"] = dice.pick(("deactivated", "deleted", "takendown"))
            event |= {"kind": "account", "account": {"active": False, **notice}}
    return orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)


def _digest(key: str, length: int) -> str:
    """Give the same random base32 for the same key, at less cost than seeding dice."""
    return shake_128(key.encode()).digest(length).translate(_BASE32).decode()


def _did(seed: int, rank: int) -> str:
    return f"did:plc:{_digest(f'{seed} user {rank}', 24)}"


def _record_key(microseconds: int, clock: int) -> str:
    """Spell a time and a 10-bit clock id in 13 characters that sort by time."""
    number = microseconds << 10 | clock
    pairs = [_DIGIT_PAIRS[number >> shift & 1023] for shift in range(50, -1, -10)]
    return _SORTABLE_BASE32[number >> 60] + "".join(pairs)


def _commit(dice: Dice, seed: int, now: int) -> Document:
    collection = dice.pick(_COLLECTIONS)
    written, clock = now - dice.between(50_000, 900_000), dice.between(0, 32)
    is_profile = collection == "app.bsky.actor.profile"
    commit: Document = {
        "rev": _record_key(written + dice.between(500, 30_000), clock),
        "operation": "update" if is_profile and dice.chance(0.7) else "create",
        "collection": collection,
        "rkey": "self" if is_profile else _record_key(written, clock),
    }
    if not is_profile and dice.chance(0.06 if collection.startswith("app.bsky.graph") else 0.02):
        rkey = _record_key(written - dice.magnitude(10, 1), clock)
        return commit | {"operation": "delete", "rkey": rkey}
    record = _RECORDS[collection][1](dice, seed, now)
    record |= {
        "$type": collection,
        "createdAt": iso_milliseconds(written - dice.magnitude(5.5, 0.6)),
    }
    commit["record"] = dict(sorted(record.items()))
    commit["cid"] = f"bafyrei{dice.token(52, _BASE32)}"
    return commit


def _reference(dice: Dice, seed: int, now: int, collection: str = "app.bsky.feed.post") -> Document:
    """Point at an earlier record. Which ones are popular changes every ten minutes."""
    period = now // 600_000_000
    rank = dice.zipf(3_000_000, 0.85, 10)
    key = f"{seed} {collection} {period} {rank}"
    noise = int.from_bytes(shake_128(f"{key} origin".encode()).digest(8))
    author = _did(seed, noise % (1000 + rank // 4))
    rkey = _record_key(period * 600_000_000 - (noise >> 28), noise & 31)
    return {"cid": f"bafyrei{_digest(key, 52)}", "uri": f"at://{author}/{collection}/{rkey}"}


def _reaction(dice: Dice, seed: int, now: int) -> Document:
    record = {"subject": _reference(dice, seed, now)}
    if dice.chance(0.15):
        record["via"] = _reference(dice, seed, now, "app.bsky.feed.repost")
    return record


def _relation(dice: Dice, seed: int, now: int) -> Document:
    return {"subject": _did(seed, dice.zipf(10_000_000, 0.9, 20))}


def _list_item(dice: Dice, seed: int, now: int) -> Document:
    uri = _reference(dice, seed, now, "app.bsky.graph.list")["uri"]
    return {"list": uri, **_relation(dice, seed, now)}


def _list_block(dice: Dice, seed: int, now: int) -> Document:
    return {"subject": _reference(dice, seed, now, "app.bsky.graph.list")["uri"]}


def _thread_gate(dice: Dice, seed: int, now: int) -> Document:
    rules = ("followingRule", "mentionRule")[: dice.between(0, 3)]
    return {
        "allow": [{"$type": f"app.bsky.feed.threadgate#{rule}"} for rule in rules],
        "hiddenReplies": [_reference(dice, seed, now)["uri"] for _ in range(dice.streak(0.3, 0.3))],
        "post": _reference(dice, seed, now)["uri"],
    }


def _profile(dice: Dice, seed: int, now: int) -> Document:
    record: Document = {"avatar": _blob(dice), "displayName": words.full_name(dice)}
    if dice.chance(0.4):
        record["banner"] = _blob(dice)
    if dice.chance(0.65):
        record["description"] = words.sentence(dice, dice.between(10, 250))
    if dice.chance(0.1):
        record["pinnedPost"] = _reference(dice, seed, now)
    return record


def _now_playing(dice: Dice, seed: int, now: int) -> Document:
    """Make a record of another app: anyone may add a collection with a shape of its own."""
    item = {
        "artists": [{"artistName": words.full_name(dice)} for _ in range(dice.streak(1, 0.2))],
        "duration": dice.between(90, 400) if dice.chance(0.5) else None,
        "playedTime": iso_milliseconds(now),
        "releaseName": words.sentence(dice, 14),
        "trackName": words.sentence(dice, 14),
    }
    return {
        "expiry": iso_milliseconds(now + 600_000_000),
        "item": item,
        "time": iso_milliseconds(now),
    }


def _post(dice: Dice, seed: int, now: int) -> Document:
    language = dice.pick(_LANGUAGES)
    text = words.sentence(dice, 5 + int(295 * dice.random() ** 1.6), words.script_of(language))
    if dice.chance(0.2):
        text += f" {words.emoji(dice)}"
    record: Document = {}
    for _ in range(dice.streak(0.2, 0.4)):
        shown, feature = _feature(dice, seed)
        start = len(text.encode()) + 1
        text += f" {shown}"
        index = {"byteEnd": len(text.encode()), "byteStart": start}
        record.setdefault("facets", []).append({"features": [feature], "index": index})
    if dice.chance(0.95):
        record["langs"] = [language, "en"] if language != "en" and dice.chance(0.2) else [language]
    if dice.chance(0.3):
        record["embed"] = _embed(dice, seed, now)
    if dice.chance(0.48):
        root = _reference(dice, seed, now)
        parent = root if dice.chance(0.6) else _reference(dice, seed, now)
        record["reply"] = {"parent": parent, "root": root}
    if dice.chance(0.01):
        values = [{"val": dice.pick(("graphic-media", "spoiler"))}]
        record["labels"] = {"$type": "com.atproto.label.defs#selfLabels", "values": values}
    return record | {"text": text}


def _feature(dice: Dice, seed: int) -> tuple[str, Document]:
    """Make a tag, link or mention: its text and its description."""
    kind = dice.pick(("tag", "tag", "tag", "link", "link", "mention"))
    feature = {"$type": f"app.bsky.richtext.facet#{kind}"}
    if kind == "tag":
        tag = dice.favourite(words.vocabulary(words.LATIN), 0.8) + words.word(dice)
        return f"#{tag}", feature | {"tag": tag}
    if kind == "link":
        uri = words.web_address(dice, 45)
        return uri[:30], feature | {"uri": uri}
    return f"@{words.handle(dice)}", feature | {"did": _did(seed, dice.zipf(1_000_000, 0.9))}


def _blob(dice: Dice, mime_type: str = "image/jpeg") -> Document:
    return {
        "$type": "blob",
        "ref": {"$link": f"bafkrei{dice.token(52, _BASE32)}"},
        "mimeType": mime_type,
        "size": dice.between(20_000, 1_000_000),
    }


def _embed(dice: Dice, seed: int, now: int) -> Document:
    if dice.chance(0.8):
        return _media(dice)
    quote = {"$type": "app.bsky.embed.record", "record": _reference(dice, seed, now)}
    if dice.chance(0.85):
        return quote
    return {"$type": "app.bsky.embed.recordWithMedia", "media": _media(dice), "record": quote}


def _media(dice: Dice) -> Document:
    ratio = {"height": dice.between(300, 2001), "width": dice.between(300, 2001)}
    if dice.chance(0.05):
        video = _blob(dice, "video/mp4")
        return {"$type": "app.bsky.embed.video", "aspectRatio": ratio, "video": video}
    if dice.chance(0.5):
        images = [
            {
                "alt": words.sentence(dice, dice.between(10, 200)) if dice.chance(0.2) else "",
                "aspectRatio": ratio,
                "image": _blob(dice),
            }
            for _ in range(min(4, dice.streak(1, 0.2)))
        ]
        return {"$type": "app.bsky.embed.images", "images": images}
    external = {
        "description": words.sentence(dice, dice.between(5, 120)),
        "thumb": _blob(dice),
        "title": words.sentence(dice, dice.between(15, 75)),
        "uri": words.web_address(dice, 45),
    }
    return {"$type": "app.bsky.embed.external", "external": external}


# Each collection's commits in ten thousand, and the maker of its records.
_RECORDS: dict[str, tuple[int, Callable[[Dice, int, int], Document]]] = {
    "app.bsky.feed.like": (4510, _reaction),
    "app.bsky.graph.follow": (3620, _relation),
    "app.bsky.feed.post": (910, _post),
    "app.bsky.feed.repost": (590, _reaction),
    "app.bsky.graph.block": (140, _relation),
    "app.bsky.actor.profile": (120, _profile),
    "app.bsky.graph.listitem": (85, _list_item),
    "app.bsky.graph.listblock": (12, _list_block),
    "app.bsky.feed.threadgate": (8, _thread_gate),
    "example.music.actor.status": (5, _now_playing),
}
_COLLECTIONS = weighted({name: weight for name, (weight, _) in _RECORDS.items()})

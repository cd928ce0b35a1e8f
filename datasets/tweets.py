"""A sample stream of tweets, in the format of Twitter's streaming API of 2017.

Each position in the stream is a slot, which fixes a time, an id and the post made there. A retweet
rebuilds its original from the slot alone, so blocks of the stream need nothing from each other.
Negative slots are the posts from before the stream began.
"""

import json
from dataclasses import dataclass
from functools import cache, lru_cache
from zlib import crc32

from datasets import words
from datasets.chance import Dice, Document, weighted
from datasets.tweet_content import (
    TEXT_LIMIT,
    Content,
    attach_media,
    compose,
    media_source,
    whereabouts,
)
from datasets.tweet_users import (
    LANGUAGES,
    START_SECONDS,
    Identity,
    any_user,
    celebrity,
    identity,
    profile,
    snowflake,
    twitter_date,
    with_string,
)

SLOTS_PER_SECOND = 71
# Far above a real 1% sample's share, so that joining retweets to originals finds matches.
RETWEETS_OF_THE_STREAM = 0.4

_SLOT_KINDS = weighted({"post": 507, "retweet": 357, "delete": 136})
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


@dataclass(frozen=True)
class Post:
    """The parts of a status that stay the same wherever it is shown."""

    slot: int
    id: int
    author: int
    language: str
    source: str
    content: Content  # What fits in a classic tweet.
    full_content: Content | None  # The whole, where that is longer.
    place: Document
    reply_to: Identity | None = None
    reply_to_status: int | None = None
    quoted_slot: int | None = None
    sensitive: bool = False
    promoted: bool = False
    reach: int = 0


def line(dice: Dice, seed: int, slot: int) -> bytes:
    kind = _slot_kind(seed, slot)
    if kind == "delete":
        document = _delete_notice(dice, seed, slot)
    else:
        if kind == "retweet":
            document = _retweet(dice, seed, slot)
        else:
            document = _status(seed, _post(seed, slot), slot)
        document["timestamp_ms"] = str(_milliseconds(slot))
    text = _ENCODER.encode(document)
    text = text.replace("/", "\\/").replace("<", "\\u003c").replace(">", "\\u003e")
    return text.encode() + b"\r\n"


def _slot_hash(seed: int, slot: int) -> int:
    # CRC is linear; the multiplication spreads it over the high bits.
    return (crc32(b"%d %d" % (seed, slot)) * 0x9E3779B97F4A7C15 >> 32) & 0xFFFFFFFF


def _slot_kind(seed: int, slot: int) -> str:
    return _SLOT_KINDS[_slot_hash(seed, slot) % len(_SLOT_KINDS)]


def _milliseconds(slot: int) -> int:
    """Give a slot's time. The real sample is the tweets of the same 10 ms of every second."""
    second, within = divmod(slot, SLOTS_PER_SECOND)
    return (START_SECONDS + second) * 1000 + 657 + within * 10 // SLOTS_PER_SECOND


def _status_id(seed: int, slot: int) -> int:
    # At most eight slots share a millisecond, so the sequence number keeps ids unique.
    return snowflake(_milliseconds(slot), (_slot_hash(seed, slot) >> 22) << 12 | slot % 8)


def _earlier_post(dice: Dice, seed: int, slot: int, from_stream: float) -> int:
    """Choose a slot to retweet or quote: a recent post, or a popular one from before the stream."""
    if slot <= 0 or not dice.chance(from_stream):
        return min(slot, 0) - 1 - 97 * dice.zipf(4_000_000, 0.95, 40)
    earlier = slot - 1 - dice.zipf(slot, 0.5, 100)
    while earlier >= 0 and _slot_kind(seed, earlier) != "post":
        earlier -= 1
    return earlier


@cache
def _sources() -> list[str]:
    dice = Dice("sources")
    clients = [
        (f"http://example.com/download/{name.lower()}", f"Chirper for {name}")
        for name in ("Phone", "Android", "Web", "Tablet")
    ]
    clients += [(words.web_address(dice, 6), words.full_name(dice)) for _ in range(5000)]
    return [f'<a href="{url}" rel="nofollow">{name}</a>' for url, name in clients]


def _source(dice: Dice, popular: bool) -> str:
    return dice.favourite(_sources(), 1.8 if popular else 1.38)


@lru_cache(maxsize=5_000)
def _post(seed: int, slot: int) -> Post:
    dice, popular = Dice(f"{seed} post {slot}"), slot < 0
    author = celebrity(dice) if popular else any_user(dice)
    who, status_id = identity(seed, author), _status_id(seed, slot)
    language = who.language if dice.chance(0.85) else dice.pick(LANGUAGES)
    content, reply_to, reply_to_status, quoted_slot = Content(), None, None, None
    if dice.chance(0.02 if popular else 0.25):
        reply_to = identity(seed, any_user(dice))
        content.mention(reply_to)
        if dice.chance(0.91):
            reply_to_status = _status_id(seed, slot - 1 - dice.magnitude(4.3, 0.9))
    has_media = dice.chance(0.72 if popular else 0.16)
    length = dice.between(20, 122) if popular else dice.between(4, 108)
    compose(dice, seed, content, words.script_of(language), length)
    if has_media:
        attach_media(dice, content, who, status_id)
    elif dice.chance(0.12 if popular else 0.06):
        quoted_slot = _earlier_post(dice, seed, slot, 0.5)
        page = f"{words.handle(dice)}/status/{_status_id(seed, quoted_slot)}"
        content.link(dice, f"https://example.com/{page}")

    full_content = None
    if len(content.text) > TEXT_LIMIT + (0 if has_media else 45):
        full_content, content = content, Content()
        content.quote(full_content, TEXT_LIMIT - 26, {})
        content.link(dice, f"https://example.com/i/web/status/{status_id}")
    return Post(
        slot,
        status_id,
        author,
        "und" if dice.chance(0.06) else language[:2],
        _source(dice, popular),
        content,
        full_content,
        whereabouts(dice, 0.03),
        reply_to,
        reply_to_status,
        quoted_slot,
        sensitive=dice.chance(0.03),
        promoted=popular and dice.chance(0.002),
        reach=dice.magnitude(2.6, 1.0) if popular else dice.magnitude(0.7, 0.6),
    )


def _retweet(dice: Dice, seed: int, slot: int) -> Document:
    original = _post(seed, _earlier_post(dice, seed, slot, RETWEETS_OF_THE_STREAM))
    who = identity(seed, original.author)
    content = Content("RT")
    content.mention(who)
    content.text += ":"
    content.quote(original.content, TEXT_LIMIT, media_source(original.id, who.id))
    if original.full_content and not content.entities["urls"]:
        # The real stream leaves this stub where it cuts off the link to the whole text.
        stub = {"url": "", "expanded_url": None, "indices": [len(content.text)] * 2}
        content.entities["urls"].append(stub)
    post = Post(
        slot,
        _status_id(seed, slot),
        any_user(dice),
        original.language,
        _source(dice, popular=True),
        content,
        None,
        whereabouts(dice, 0),
        quoted_slot=original.quoted_slot,
        sensitive=original.sensitive,
    )
    return _status(seed, post, slot, retweeted=_status(seed, original, slot))


def _status(
    seed: int, post: Post, now: int, retweeted: Document | None = None, quoted: bool = False
) -> Document:
    """Show a post as it stands at slot `now`. A quoted post does not embed its own quote."""
    content, full, reply_to = post.content, post.full_content, post.reply_to
    status = {
        "created_at": twitter_date(_milliseconds(post.slot) // 1000),
        **with_string("id", post.id),
        "text": content.text,
    }
    if not retweeted and (content.media or full or post.reply_to_status):
        status["display_text_range"] = content.display_range()
    status |= {
        "source": post.source,
        "truncated": full is not None,
        **with_string("in_reply_to_status_id", post.reply_to_status),
        **with_string("in_reply_to_user_id", reply_to.id if reply_to else None),
        "in_reply_to_screen_name": reply_to.screen_name if reply_to else None,
        "user": _user(seed, post.author, now),
        **post.place,
        "contributors": None,
    }
    if retweeted:
        status["retweeted_status"] = retweeted
    if post.quoted_slot is not None:
        status |= with_string("quoted_status_id", _status_id(seed, post.quoted_slot))
        if not quoted:
            status["quoted_status"] = _status(seed, _post(seed, post.quoted_slot), now, quoted=True)
    status["is_quote_status"] = post.quoted_slot is not None
    if full:
        status["extended_tweet"] = {
            "full_text": full.text,
            "display_text_range": full.display_range(),
            **full.entity_fields(extended=True),
        }
    age = now - post.slot
    retweets = 1 + post.reach * (age + 5_000) // (age + 20_000) if age else 0
    status |= {
        "retweet_count": retweets,
        "favorite_count": retweets * _slot_hash(seed, post.slot) >> 31,
        **content.entity_fields(),
        "favorited": False,
        "retweeted": False,
    }
    if content.media or content.entities["urls"]:
        status["possibly_sensitive"] = post.sensitive
    if post.promoted:
        status["scopes"] = {"followers": False}
    return status | {"filter_level": "low", "lang": post.language}


def _user(seed: int, rank: int, now: int) -> Document:
    """Show a profile at slot `now`: its counters creep up as the stream runs."""
    user = profile(seed, rank)
    return user | {
        key: user[key] + user[key] * now // 200_000_000
        for key in ("followers_count", "statuses_count")
    }


def _delete_notice(dice: Dice, seed: int, slot: int) -> Document:
    # Deletions come in bursts, from the few users who are clearing their history just now.
    rank = 5000 * (1 + slot // 5000) + dice.zipf(5000, 0.9, 3)
    status_id = _status_id(seed, slot - 1 - dice.zipf(5_000_000_000, 0.9, 1000))
    status = with_string("id", status_id) | with_string("user_id", identity(seed, rank).id)
    when = _milliseconds(slot) + dice.between(0, 1000)
    return {"delete": {"status": status, "timestamp_ms": str(when)}}

"""The seven tweet queries as MongoDB's aggregation pipelines."""

from typing import Any

from bench.workloads.base import Literals, Pipeline

_FOLLOWERS = "user.followers_count"
_COUNT = {"$sum": 1}


def _row(*values: Any) -> dict[str, Any]:
    # In an array, values keep their order and a missing one is null, as in SQL.
    return {"$project": {"_id": 0, "row": list(values)}}


def pipelines(literals: Literals) -> dict[str, Pipeline]:
    def above(name: str) -> dict[str, Any]:
        return {"$gt": literals[name]}

    def shifted(value: str) -> dict[str, Any]:
        return {"$add": [value, literals["shift"]]}

    followers, statuses = f"${_FOLLOWERS}", "$user.statuses_count"
    return {
        "filter": [
            {"$match": {_FOLLOWERS: above("one_percent")}},
            {"$group": {"_id": None, "n": _COUNT, "friends": {"$sum": "$user.friends_count"}}},
            _row("$n", "$friends"),
        ],
        "two filters": [
            {"$match": {_FOLLOWERS: above("ten_percent"), "user.lang": literals["first_language"]}},
            {"$group": {"_id": None, "n": _COUNT, "statuses": {"$avg": statuses}}},
            _row("$n", "$statuses"),
        ],
        "fetch rows": [
            {
                "$match": {
                    _FOLLOWERS: above("few_hundred"),
                    "user.friends_count": above("median_friends"),
                    "user.lang": literals["second_language"],
                }
            },
            _row("$id", "$user.name", "$text"),
        ],
        "small group": [
            {
                "$group": {
                    "_id": "$user.lang",
                    "n": _COUNT,
                    "followers": {"$avg": followers},
                    "statuses": {"$max": statuses},
                }
            },
            _row("$_id", "$n", "$followers", shifted("$statuses")),
        ],
        "large group": [
            {"$group": {"_id": "$user.id", "n": _COUNT, "followers": {"$max": followers}}},
            {"$match": {"n": {"$gte": 5}}},
            _row("$_id", "$n", shifted("$followers")),
        ],
        "top 100": [
            {"$sort": {_FOLLOWERS: -1, "id": 1}},
            {"$limit": 100},
            _row("$id", "$user.screen_name", shifted(followers)),
        ],
        "self-join": [
            {"$match": {"retweeted_status.id": {"$ne": None}}},
            # Grouping first looks each original up once, and not once for each retweet.
            {"$group": {"_id": "$retweeted_status.id", "n": _COUNT, "reach": {"$sum": followers}}},
            {"$lookup": {"from": "tweets", "localField": "_id", "foreignField": "id", "as": "o"}},
            {"$unwind": "$o"},
            {"$group": {"_id": "$o.user.lang", "n": {"$sum": "$n"}, "reach": {"$sum": "$reach"}}},
            _row("$_id", "$n", shifted("$reach")),
        ],
    }

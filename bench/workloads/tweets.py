"""The seven kinds of tweet query in the Steed paper (Wang and Chen, 2017)."""

from collections import Counter
from pathlib import Path
from random import Random
from statistics import median_low

from bench.workloads import tweets_analyst
from bench.workloads.base import Literals, Query, Sample, Workload, thresholds
from bench.workloads.tweets_pipelines import pipelines

FETCHED_ROWS = 300

# A query with no filter to vary adds `shift` to a result: its text and its answer change from run
# to run, and its work does not.
QUERIES = (
    Query(
        "filter",
        """SELECT count(*) AS n, sum(`user.friends_count`) AS friends FROM tweets
        WHERE `user.followers_count` > {one_percent}""",
    ),
    Query(
        "two filters",
        """SELECT count(*) AS n, avg(`user.statuses_count`) AS statuses FROM tweets
        WHERE `user.followers_count` > {ten_percent} AND `user.lang` = '{first_language}'""",
    ),
    Query(
        "fetch rows",
        """SELECT `id` AS tweet, `user.name` AS author, `text` AS body FROM tweets
        WHERE `user.followers_count` > {few_hundred} AND `user.friends_count` > {median_friends}
        AND `user.lang` = '{second_language}'""",
    ),
    Query(
        "small group",
        """SELECT `user.lang` AS user_lang, count(*) AS n, avg(`user.followers_count`) AS followers,
        max(`user.statuses_count`) + {shift} AS statuses FROM tweets GROUP BY `user.lang`""",
    ),
    Query(
        "large group",
        """SELECT `user.id` AS author, count(*) AS n,
        max(`user.followers_count`) + {shift} AS followers FROM tweets
        GROUP BY `user.id` HAVING count(*) >= 5""",
    ),
    Query(
        "top 100",
        """SELECT `id` AS tweet, `user.screen_name` AS author,
        `user.followers_count` + {shift} AS followers FROM tweets
        ORDER BY `user.followers_count` DESC NULLS LAST, `id` LIMIT 100""",
        ordered=True,
    ),
    Query(
        "self-join",
        """SELECT o.`user.lang` AS user_lang, count(*) AS n,
        sum(r.`user.followers_count`) + {shift} AS reach
        FROM tweets AS r JOIN tweets AS o ON r.`retweeted_status.id` = o.`id`
        GROUP BY o.`user.lang`""",
    ),
)

FETCH = Query("fetch one document", "SELECT * FROM tweets WHERE `id` = {key}")

ON_FILE = Query(
    "group on the raw file",
    """SELECT `user.lang` AS user_lang, count(*) AS n,
    max(`user.followers_count`) + {shift} AS followers FROM {file} GROUP BY `user.lang`""",
)


def _literals(file: Path, runs: int, random: Random) -> list[Literals]:
    """Fit the filters to the file, so that they pass the stated shares at any size and seed."""
    sample, documents, users, ids, accounts = Sample(file), 0, [], [], []
    for tweet in sample:
        documents += 1
        if user := tweet.get("user"):
            users.append((user["lang"], user["followers_count"], user["friends_count"]))
            ids.append(tweet["id"])
            accounts.append(user["id"])
    if len(users) < runs:
        raise ValueError(f"{file} holds fewer than {runs} tweets")
    languages = Counter(language for language, _, _ in users).most_common(2)
    first, second = languages[0][0], languages[-1][0]
    median_friends = median_low(friends for _, _, friends in users)

    of_all = [followers for _, followers, _ in users]
    of_first = [followers for language, followers, _ in users if language == first]
    of_second = [
        followers
        for language, followers, friends in users
        if language == second and friends > median_friends
    ]
    varying = {
        "one_percent": thresholds(of_all, documents / 100, runs, random),
        "ten_percent": thresholds(of_first, documents / 10, runs, random),
        "few_hundred": thresholds(of_second, FETCHED_ROWS / sample.stride, runs, random),
        "shift": random.sample(range(1, 1000 + runs), runs),
        "key": random.sample(ids, runs),
        "median_account": thresholds(accounts, len(accounts) / 2, runs, random),
    }
    fixed = {"first_language": first, "second_language": second, "median_friends": median_friends}
    return [fixed | {name: values[run] for name, values in varying.items()} for run in range(runs)]


TWEETS = Workload(
    dataset="tweets",
    table="tweets",
    kinds={
        "id": int,
        "text": str,
        "lang": str,
        "source": str,
        "created_at": str,
        "retweeted_status.id": int,
        "retweeted_status.user.id": int,
        "user.id": int,
        "user.name": str,
        "user.screen_name": str,
        "user.lang": str,
        "user.followers_count": int,
        "user.friends_count": int,
        "user.statuses_count": int,
    },
    queries=QUERIES,
    analyst_queries=tweets_analyst.QUERIES,
    pipelines=pipelines,
    fetch=FETCH,
    on_file=ON_FILE,
    literals=_literals,
)

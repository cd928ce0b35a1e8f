"""The Protobuf section: the same tweets imported by Steed and its peers, and by Steed as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bench.answers import disagreements
from bench.engines import PROTOBUF_PEERS, STEED_PROTOBUF, SUBJECT
from bench.engines.base import Stage
from bench.figures import Figures, Setup
from bench.summary import IMPORT, Line, best_over, import_lines
from bench.workloads import Query, Workload
from bench.workloads.tweets import TWEETS
from datasets.schemas import TWEET

ENGINES = [STEED_PROTOBUF, *PROTOBUF_PEERS, SUBJECT]

# It reaches into each kind of status. Sums and maxima are the same whether an engine reads an
# unset field as null or, as ClickHouse does, as zero.
_CHECK_SQL = """SELECT count(*) AS n, max(id) AS newest, sum(tweets.user.followers_count) AS reach,
    max(tweets.user.screen_name) AS last_name, sum(length(entities.hashtags)) AS tags,
    sum(retweeted_status.user.friends_count) AS friends,
    sum(length(retweeted_status.extended_entities.media)) AS media,
    sum(quoted_status.retweet_count) AS retweets,
    sum(retweeted_status.quoted_status.user.statuses_count) AS statuses,
    max(tweets."delete".status.id) AS deleted FROM tweets"""
CHECK = Query(
    "check",
    _CHECK_SQL,
    # ClickHouse folds a message of one field into that field.
    dialects={"clickhouse": _CHECK_SQL.replace("extended_entities.", "extended_entities_")},
)
WORKLOAD = Workload(TWEETS.dataset, TWEETS.table, (CHECK,))


@dataclass(frozen=True)
class Section:
    setup: Setup  # Its file is the Protobuf one.
    results: Mapping[str, Figures]

    def problems(self) -> list[str]:
        return list(disagreements(WORKLOAD, self.results))

    def lines(self) -> list[Line]:
        return import_lines(self.results, STEED_PROTOBUF)

    def rates(self) -> dict[str, float]:
        """Give documents a second, by each engine's own count of what it stored."""
        return {
            name: check.answers[0][0][0] / seconds
            for name, seconds in self._import_seconds().items()
            if (check := self.results[name].queries.get(CHECK.name)) and check.answers
        }

    def ratios(self) -> dict[str, float]:
        wanted = {
            "import: faster peer / Steed": list(PROTOBUF_PEERS),
            "Steed's documents a second: Protobuf / JSON": [SUBJECT],
        }
        return {
            label: ratio
            for label, above in wanted.items()
            if (ratio := best_over(self._import_seconds(), above, STEED_PROTOBUF))
        }

    def _import_seconds(self) -> dict[str, float]:
        return next(line.values for line in self.lines() if line.label == IMPORT)


def setups(json: Setup, twin: Path) -> dict[str, Setup]:
    """Give each engine's setup, from that of the JSON tweets and their Protobuf twin."""
    stages = frozenset({Stage.QUERIES})
    checked = replace(json, workload=WORKLOAD, runs=1, literals=[{}], stages=stages)
    converted = replace(checked, workload=replace(WORKLOAD, schema=TWEET), file=twin)
    return {name: checked if name == SUBJECT else converted for name in ENGINES}

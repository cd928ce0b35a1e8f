"""Seeded generators of documents that are as wide, sparse and hard to compress as real streams.

    python -m datasets tweets tweets.jsonl --size 1GB
    python -m datasets tweets tweets.pb --size 1GB --format protobuf
    python -m datasets tpch directory --scale 1

    datasets.generate("bluesky", "events.jsonl", count=10_000, seed=7)
    documents = [json.loads(line) for line in datasets.lines("github", count=100)]

The others are `logs` (narrow lines), `parcels` (GeoJSON), `carts` (ids as keys) and `traces`
(Protobuf). All names, text and addresses are made up.
`sample-tweets.jsonl` is the first 100 tweets of seed 0.
"""

from datasets.streams import FORMATS, GENERATORS, convert_tweets, generate, lines, parse_size

__all__ = ["FORMATS", "GENERATORS", "convert_tweets", "generate", "lines", "parse_size"]

"""GitHub's public events, as GH Archive held them in 2015, with a few in the older format."""

from collections.abc import Callable
from dataclasses import dataclass

import orjson

from datasets import github_objects as objects
from datasets import words
from datasets.chance import Dice, Document, weighted
from datasets.github_objects import Account, Repository, full_account, iso_time

EVENTS_PER_SECOND = 3
# In the archive's early years, `actor` is just the login.
OLD_FORMAT_SHARE = 0.02

_BRANCH_OR_TAG = weighted({"branch": 55, "repository": 38, "tag": 7})


@dataclass(frozen=True)
class Scene:
    """Who did something, where and when."""

    seed: int
    index: int
    now: int
    actor: Account
    repo: Repository

    def number(self, dice: Dice) -> int:
        """Choose one of the few issues or pull requests that are active in the repository."""
        return Dice(f"number {self.repo.id}").magnitude(2, 0.8) + 1 + dice.zipf(50, 2.2)


def line(dice: Dice, seed: int, index: int) -> bytes:
    kind = dice.pick(_TYPES)
    is_discussion = kind.startswith(("Issue", "PullRequest"))
    rank = dice.zipf(3_000_000, 0.95, 30)
    if dice.chance(0.6 if is_discussion else 0.45):
        # People work in sittings, so a repository is busy for a while and then quiet.
        rank = 1000 + (index + dice.between(0, 500)) // (45 if is_discussion else 12)
    repo = objects.repository(seed, rank)
    by_visitor = kind in ("WatchEvent", "ForkEvent") or dice.chance(0.4 if is_discussion else 0.03)
    actor = objects.anyone(dice, seed) if by_visitor else objects.account(seed, rank)
    scene = Scene(seed, index, objects.START_SECONDS + index // EVENTS_PER_SECOND, actor, repo)
    event = {
        "id": str(2_489_000_000 + 5 * index + dice.between(0, 5)),
        "type": kind,
        "actor": actor.login if dice.chance(OLD_FORMAT_SHARE) else objects.short_account(actor),
        "repo": {"id": repo.id, "name": repo.full_name, "url": repo.api},
        "payload": _PAYLOADS[kind][1](dice, scene),
        "public": True,
        "created_at": iso_time(scene.now),
    }
    if repo.owner.is_organization:
        event["org"] = objects.short_account(repo.owner)
    return orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)


def _push(dice: Dice, scene: Scene) -> Document:
    size = 1 if dice.chance(0.78) else 2 + dice.zipf(500, 2.1, 2)
    size = 0 if dice.chance(0.01) else size
    commits = []
    for _ in range(min(size, 20)):
        author = scene.actor if dice.chance(0.85) else objects.anyone(dice, scene.seed)
        sha, message = dice.hex(40), objects.title(dice, 34)
        if dice.chance(0.15):
            message += f"\n\n{objects.prose(dice, 2.1)}"
        elif dice.chance(0.25):
            message = f"Update {dice.favourite(words.vocabulary(words.LATIN))}.md"
        commit = {
            "sha": sha,
            "author": {"email": author.email, "name": author.name},
            "message": message,
            "distinct": dice.chance(0.85),
            "url": f"{scene.repo.api}/commits/{sha}",
        }
        commits.append(commit)
    return {
        "push_id": 536_700_000 + 2 * scene.index + dice.between(0, 2),
        "size": size,
        "distinct_size": size - sum(not commit["distinct"] for commit in commits),
        "ref": f"refs/heads/{objects.branch(dice, 0.84)}",
        "head": commits[-1]["sha"] if commits else dice.hex(40),
        "before": dice.hex(40),
        "commits": commits,
    }


def _create(dice: Dice, scene: Scene) -> Document:
    kind, about = dice.pick(_BRANCH_OR_TAG), Dice(f"about {scene.repo.id}")
    description = objects.title(about, 44) if about.chance(0.62) else ""
    return {
        "ref": None if kind == "repository" else objects.branch(dice, 0.5),
        "ref_type": kind,
        "master_branch": objects.branch(about, 0.97),
        "description": description if about.chance(0.966) else None,
        "pusher_type": "user",
    }


def _delete(dice: Dice, scene: Scene) -> Document:
    kind = "branch" if dice.chance(0.9) else "tag"
    return {"ref": objects.branch(dice, 0), "ref_type": kind, "pusher_type": "user"}


def _issues(dice: Dice, scene: Scene) -> Document:
    closed = dice.chance(0.38)
    action = "closed" if closed else "opened" if dice.chance(0.96) else "reopened"
    issue = objects.issue(scene.seed, scene.repo, scene.number(dice), scene.now, closed)
    return {"action": action, "issue": issue}


def _comment(dice: Dice, scene: Scene, folder: str, page: str, place: Document) -> Document:
    comment_id = 68_400_000 + scene.index
    return {
        "url": f"{scene.repo.api}/{folder}/{comment_id}",
        "html_url": f"{page}#comment-{comment_id}",
        "id": comment_id,
        **place,
        "user": full_account(scene.actor),
        "created_at": iso_time(scene.now),
        "updated_at": iso_time(scene.now),
        "body": objects.prose(dice, 2.15),
    }


def _issue_comment(dice: Dice, scene: Scene) -> Document:
    issue = objects.issue(scene.seed, scene.repo, scene.number(dice), scene.now, dice.chance(0.22))
    place = {"issue_url": issue["url"]}
    comment = _comment(dice, scene, "issues/comments", issue["html_url"], place)
    return {"action": "created", "issue": issue, "comment": comment}


def _commit_comment(dice: Dice, scene: Scene) -> Document:
    sha, on_line = dice.hex(40), dice.chance(0.39)
    place = {
        "position": dice.magnitude(1.3, 0.5) if on_line else None,
        "line": dice.magnitude(1.8, 0.5) if on_line else None,
        "path": objects.file_path(dice) if on_line else dice.pick(("", "", "", None)),
        "commit_id": sha,
    }
    return {"comment": _comment(dice, scene, "comments", f"{scene.repo.page}/commit/{sha}", place)}


def _pull_request(dice: Dice, scene: Scene) -> Document:
    closed, number = dice.chance(0.45), scene.number(dice)
    pull = objects.pull_request(scene.seed, scene.repo, number, scene.now, closed)
    merged, known = pull["merged_at"] is not None, dice.chance(0.13)
    pull |= {
        "merged": merged,
        "mergeable": dice.chance(0.8) if known else None,
        "mergeable_state": dice.pick(("clean", "dirty", "unstable")) if known else "unknown",
        "merged_by": full_account(scene.actor) if merged else None,
        "comments": dice.streak(0.3, 0.6),
        "review_comments": dice.streak(0.06, 0.7),
        "commits": 1 + dice.magnitude(0, 0.6),
        "additions": dice.magnitude(1.5, 1.0),
        "deletions": dice.magnitude(0.9, 1.0),
        "changed_files": 1 + dice.magnitude(0.2, 0.7),
    }
    return {"action": "closed" if closed else "opened", "number": number, "pull_request": pull}


def _review_comment(dice: Dice, scene: Scene) -> Document:
    pull = objects.pull_request(
        scene.seed, scene.repo, scene.number(dice), scene.now, dice.chance(0.04)
    )
    position, start = 1 + dice.magnitude(1.25, 0.45), dice.magnitude(1.8, 0.5)
    place = {
        "diff_hunk": f"@@ -{start},6 +{start},{position} @@\n{objects.code(dice, position + 4)}",
        "path": objects.file_path(dice),
        "position": position if dice.chance(0.94) else None,
        "original_position": position,
        "commit_id": pull["head"]["sha"],
        "original_commit_id": pull["head"]["sha"],
        "pull_request_url": pull["url"],
    }
    comment = _comment(dice, scene, "pulls/comments", pull["html_url"], place)
    links = {"self": comment["url"], "html": comment["html_url"], "pull_request": pull["url"]}
    comment["_links"] = objects.hyperlinks(links)
    return {"action": "created", "comment": comment, "pull_request": pull}


def _fork(dice: Dice, scene: Scene) -> Document:
    fork = Repository(28_800_000 + scene.index, scene.repo.name, scene.actor)
    fresh: Document = {"created_at": iso_time(scene.now), "public": True}
    if dice.chance(0.96):
        fresh["language"] = None
    return {"forkee": objects.full_repository(fork, scene.now, fork=True) | fresh}


def _wiki(dice: Dice, scene: Scene) -> Document:
    names = [words.slug(dice, dice.between(4, 26)) for _ in range(dice.streak(1, 0.13))]
    pages = [
        {
            "page_name": name,
            "title": name.replace("-", " "),
            "summary": None,
            "action": "edited" if dice.chance(0.8) else "created",
            "sha": dice.hex(40),
            "html_url": f"{scene.repo.page}/wiki/{name}",
        }
        for name in names
    ]
    return {"pages": pages}


def _release(dice: Dice, scene: Scene) -> Document:
    repo, release_id, when = scene.repo, 818_000 + scene.index, iso_time(scene.now)
    tag = f"v{dice.zipf(9, 2.0)}.{dice.zipf(30, 1.2)}.{dice.zipf(30, 1.2)}"
    url = f"{repo.api}/releases/{release_id}"
    assets = []
    for asset in range(dice.streak(0.17, 0.4)):
        asset_id, name = 362_000 + scene.index + asset, f"{words.word(dice)}-{repo.name}-{tag}.zip"
        assets.append(
            {
                "url": f"{repo.api}/releases/assets/{asset_id}",
                "id": asset_id,
                "name": name,
                "label": "" if dice.chance(0.08) else None,
                "uploader": full_account(scene.actor),
                "content_type": f"application/{dice.pick(('zip', 'octet-stream', 'x-gzip'))}",
                "state": "uploaded",
                "size": dice.magnitude(5.3, 1.2),
                "download_count": dice.streak(0.05, 0.1),
                "created_at": when,
                "updated_at": when,
                "browser_download_url": f"{repo.page}/releases/download/{tag}/{name}",
            }
        )
    release = {
        "url": url,
        "assets_url": f"{url}/assets",
        "upload_url": f"{url.replace('api.', 'uploads.', 1)}/assets{{?name}}",
        "html_url": f"{repo.page}/releases/tag/{tag}",
        "id": release_id,
        "tag_name": tag,
        "target_commitish": objects.branch(dice, 0.93),
        "name": objects.title(dice, 10) if dice.chance(0.99) else None,
        "draft": False,
        "author": full_account(scene.actor),
        "prerelease": dice.chance(0.2),
        "created_at": iso_time(scene.now - dice.magnitude(2.5, 1.0)),
        "published_at": when,
        "assets": assets,
        "tarball_url": f"{repo.api}/tarball/{tag}",
        "zipball_url": f"{repo.api}/zipball/{tag}",
        "body": objects.prose(dice, 1.9) if dice.chance(0.99) else None,
    }
    return {"action": "published", "release": release}


def _member(dice: Dice, scene: Scene) -> Document:
    return {"member": full_account(objects.anyone(dice, scene.seed)), "action": "added"}


# Each type's events in a thousand, and the maker of its payload.
_PAYLOADS: dict[str, tuple[int, Callable[[Dice, Scene], Document]]] = {
    "PushEvent": (538, _push),
    "CreateEvent": (114, _create),
    "WatchEvent": (94, lambda dice, scene: {"action": "started"}),
    "IssueCommentEvent": (81, _issue_comment),
    "IssuesEvent": (47, _issues),
    "PullRequestEvent": (41, _pull_request),
    "ForkEvent": (30, _fork),
    "DeleteEvent": (18, _delete),
    "PullRequestReviewCommentEvent": (12, _review_comment),
    "GollumEvent": (10, _wiki),
    "CommitCommentEvent": (7, _commit_comment),
    "ReleaseEvent": (5, _release),
    "MemberEvent": (2, _member),
    "PublicEvent": (1, lambda dice, scene: {}),
}
_TYPES = weighted({name: weight for name, (weight, _) in _PAYLOADS.items()})

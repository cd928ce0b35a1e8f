"""The accounts, repositories, issues and pull requests that GitHub's events embed."""

import time
from dataclasses import dataclass
from functools import lru_cache

from datasets import words
from datasets.chance import Dice, Document, weighted

START_SECONDS = 1_420_070_400
API = "https://api.example.com"
SITE = "https://example.com"


def _templates(listing: str) -> list[tuple[str, str]]:
    """Read `name` and `name=path` entries as the keys and path templates of API links."""
    entries = [entry.partition("=") for entry in listing.split()]
    return [(f"{name}_url", path or name) for name, _, path in entries]


_ACCOUNT_LINKS = _templates("""
    followers following=following{/other_user} gists=gists{/gist_id} starred=starred{/owner}{/repo}
    subscriptions organizations=orgs repos events=events{/privacy} received_events
""")
_REPOSITORY_LINKS = _templates("""
    forks keys=keys{/key_id} collaborators=collaborators{/collaborator} teams hooks
    issue_events=issues/events{/number} events assignees=assignees{/user}
    branches=branches{/branch} tags blobs=git/blobs{/sha} git_tags=git/tags{/sha}
    git_refs=git/refs{/sha} trees=git/trees{/sha} statuses=statuses/{sha} languages stargazers
    contributors subscribers subscription commits=commits{/sha} git_commits=git/commits{/sha}
    comments=comments{/number} issue_comment=issues/comments/{number} contents=contents/{+path}
    compare=compare/{base}...{head} merges archive={archive_format}{/ref} downloads
    issues=issues{/number} pulls=pulls{/number} milestones=milestones{/number}
    notifications=notifications{?since,all,participating} labels=labels{/name}
    releases=releases{/id}
""")
_LANGUAGES = "JavaScript Python Java Ruby PHP C++ C CSS C# Go Shell Objective-C Scala Rust Perl Lua"
_SCRIPTS = weighted({words.LATIN: 96, words.ACCENTED: 2, words.JAPANESE: 1, words.CYRILLIC: 1})


@dataclass(frozen=True)
class Account:
    id: int
    login: str
    name: str
    email: str
    is_organization: bool


@dataclass(frozen=True)
class Repository:
    id: int
    name: str
    owner: Account

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def api(self) -> str:
        return f"{API}/repos/{self.full_name}"

    @property
    def page(self) -> str:
        return f"{SITE}/{self.full_name}"


def iso_time(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def title(dice: Dice, mean_length: int) -> str:
    return _sentence(dice, dice.between(4, 2 * mean_length), dice.pick(_SCRIPTS))


@lru_cache(maxsize=20_000)
def _stock_phrase(rank: int, script: words.Script) -> str:
    return words.phrase(Dice(f"phrase {rank}"), 20, script)


def _sentence(dice: Dice, length: int, script: words.Script) -> str:
    """Write in stock phrases: talk about code repeats itself more than other text does."""
    phrases = [_stock_phrase(dice.zipf(20_000, 1.1), script) for _ in range(1 + length // 18)]
    return " ".join(phrases)[:length].rstrip().capitalize()


def prose(dice: Dice, power: float) -> str:
    """Write paragraphs, some of them code, of about `10 ** power` characters in the median."""
    script, paragraphs = dice.pick(_SCRIPTS), []
    remaining = min(dice.magnitude(power, 0.5) + 3, 30_000)
    while remaining > 0:
        length = min(remaining, dice.between(40, 400))
        if length > 100 and dice.chance(0.25):
            paragraphs.append(f"```\r\n{code(dice, length // 36)}\r\n```")
        else:
            paragraphs.append(_sentence(dice, length, script))
        remaining -= length
    return "\r\n\r\n".join(paragraphs)


def code(dice: Dice, lines: int) -> str:
    names = [words.word(dice) for _ in range(6)]
    shapes = ('    {} = {}("{}");', "\tif ({}.{} > {}) {{", "        return {}[{}].{};", "  }}")
    return "\n".join([dice.pick(shapes).format(*dice.choices(names, k=3)) for _ in range(lines)])


def branch(dice: Dice, master: float) -> str:
    return "master" if dice.chance(master) else words.slug(dice, dice.between(4, 25))


def file_path(dice: Dice) -> str:
    return f"src/{words.word(dice)}/{words.word(dice)}.{dice.pick(('js', 'py', 'rb', 'java'))}"


@lru_cache(maxsize=50_000)
def account(seed: int, rank: int, is_organization: bool = False) -> Account:
    dice = Dice(f"{seed} account {rank} {is_organization}")
    login = words.handle(dice).replace("_", "-")
    host = dice.favourite(words.vocabulary(words.LATIN), 1.4)
    name, email = words.full_name(dice, dice.pick(_SCRIPTS)), f"{login.lower()}@{host}.example"
    return Account(dice.between(1, 10_400_000), login, name, email, is_organization)


def anyone(dice: Dice, seed: int) -> Account:
    return account(seed, dice.zipf(1_000_000, 1.05, 30))


@lru_cache(maxsize=50_000)
def repository(seed: int, rank: int) -> Repository:
    dice = Dice(f"{seed} repository {rank}")
    owner = account(seed, rank)
    if dice.chance(0.29):
        owner = account(seed, dice.zipf(100_000, 1.05, 30), is_organization=True)
    name = words.word(dice) + dice.pick(("", "", "-")) + words.word(dice)[:3]
    return Repository(28_700_000 - int(28e6 * dice.random() ** 2), name, owner)


def short_account(who: Account) -> Document:
    return {
        "id": who.id,
        "login": who.login,
        "gravatar_id": "",
        "url": f"{API}/{'orgs' if who.is_organization else 'users'}/{who.login}",
        "avatar_url": f"https://avatars.usercontent.example.com/u/{who.id}?",
    }


def full_account(who: Account) -> Document:
    url = f"{API}/users/{who.login}"
    return {
        "login": who.login,
        "id": who.id,
        "avatar_url": f"https://avatars.usercontent.example.com/u/{who.id}?v=3",
        "gravatar_id": "",
        "url": url,
        "html_url": f"{SITE}/{who.login}",
        **{key: f"{url}/{path}" for key, path in _ACCOUNT_LINKS},
        "type": "Organization" if who.is_organization else "User",
        "site_admin": who.id % 500 == 0,
    }


def full_repository(repo: Repository, now: int, fork: bool) -> Document:
    dice, api, page = Dice(f"details {repo.id}"), repo.api, repo.page
    stars, forks, issues = (dice.magnitude(-0.5 if fork else 1.2, 1.0) for _ in range(3))
    return {
        "id": repo.id,
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": full_account(repo.owner),
        "private": False,
        "html_url": page,
        "description": title(dice, 45) if dice.chance(0.99) else None,
        "fork": fork,
        "url": api,
        **{key: f"{api}/{path}" for key, path in _REPOSITORY_LINKS},
        "created_at": iso_time(START_SECONDS - dice.between(0, 10**8)),
        "updated_at": iso_time(now - dice.magnitude(4.5, 1.0)),
        "pushed_at": iso_time(now - dice.magnitude(2.5, 1.0)),
        "git_url": f"git://example.com/{repo.full_name}.git",
        "ssh_url": f"git@example.com:{repo.full_name}.git",
        "clone_url": f"{page}.git",
        "svn_url": page,
        "homepage": dice.pick((None, None, "", words.web_address(dice, 5))),
        "size": dice.magnitude(3.5, 0.9),
        "stargazers_count": stars,
        "watchers_count": stars,
        "language": dice.favourite(_LANGUAGES.split()) if dice.chance(0.93) else None,
        "has_issues": not fork,
        "has_downloads": dice.chance(0.97),
        "has_wiki": dice.chance(0.8),
        "has_pages": dice.chance(0.15),
        "forks_count": forks,
        "mirror_url": f"git://mirror.example/{repo.name}.git" if dice.chance(0.005) else None,
        "open_issues_count": issues,
        "forks": forks,
        "open_issues": issues,
        "watchers": stars,
        "default_branch": branch(dice, 0.92),
    }


def issue(seed: int, repo: Repository, number: int, now: int, closed: bool) -> Document:
    """Show an issue, which keeps its title, author and body from one event to the next."""
    dice, url = Dice(f"{seed} issue {repo.id} {number}"), f"{repo.api}/issues/{number}"
    document = {
        "url": url,
        "labels_url": f"{url}/labels{{/name}}",
        "comments_url": f"{url}/comments",
        "events_url": f"{url}/events",
        "html_url": f"{repo.page}/issues/{number}",
        "id": dice.between(40_000_000, 53_300_000),
        "number": number,
        "title": title(dice, 38),
        "user": full_account(anyone(dice, seed)),
        "labels": [_label(dice, repo) for _ in range(dice.streak(0.32, 0.35))],
        "state": "closed" if closed else "open",
        "locked": False,
        **_planning(dice, seed, repo, now, 0.12),
        "comments": dice.magnitude(0.3, 0.6),
        **_dates(dice, now, closed),
    }
    if dice.chance(0.225):
        document["pull_request"] = _pull_links(repo, number)
    return document | {"body": prose(dice, 2.45) if dice.chance(0.99) else None}


def pull_request(seed: int, repo: Repository, number: int, now: int, closed: bool) -> Document:
    dice = Dice(f"{seed} pull {repo.id} {number}")
    author, source, head = anyone(dice, seed), repo, dice.hex(40)
    if dice.chance(0.7):
        source = Repository(dice.between(repo.id, 28_800_000), repo.name, author)
    urls = _pull_links(repo, number)
    links = {
        "self": urls["url"],
        "html": urls["html_url"],
        "issue": f"{repo.api}/issues/{number}",
        "comments": f"{repo.api}/issues/{number}/comments",
        "review_comments": f"{urls['url']}/comments",
        "review_comment": f"{repo.api}/pulls/comments/{{number}}",
        "commits": f"{urls['url']}/commits",
        "statuses": f"{repo.api}/statuses/{head}",
    }

    def side(where: Repository, ref: str, sha: str, exists: bool) -> Document:
        return {
            "label": f"{where.owner.login}:{ref}",
            "ref": ref,
            "sha": sha,
            "user": full_account(where.owner),
            "repo": full_repository(where, now, fork=where is not repo) if exists else None,
        }

    return {
        **urls,
        "id": dice.between(26_000_000, 26_800_000),
        "number": number,
        "state": "closed" if closed else "open",
        "locked": False,
        "title": title(dice, 33),
        "user": full_account(author),
        "body": (prose(dice, 2.2) if dice.chance(0.6) else "") if dice.chance(0.99) else None,
        **_dates(dice, now, closed),
        "merged_at": iso_time(now) if dice.chance(0.8) and closed else None,
        "merge_commit_sha": dice.hex(40) if dice.chance(0.6) else None,
        **_planning(dice, seed, repo, now, 0.05),
        **{f"{key}_url": url for key, url in links.items() if key not in ("self", "html")},
        "head": side(source, branch(dice, 0.3), head, dice.chance(0.996)),
        "base": side(repo, branch(dice, 0.8), dice.hex(40), True),
        "_links": hyperlinks(links),
    }


def hyperlinks(links: dict[str, str]) -> Document:
    return {key: {"href": url} for key, url in links.items()}


def _pull_links(repo: Repository, number: int) -> dict[str, str]:
    page = f"{repo.page}/pull/{number}"
    return {
        "url": f"{repo.api}/pulls/{number}",
        "html_url": page,
        "diff_url": f"{page}.diff",
        "patch_url": f"{page}.patch",
    }


def _dates(dice: Dice, now: int, closed: bool) -> Document:
    return {
        "created_at": iso_time(START_SECONDS - dice.magnitude(5, 1.0)),
        "updated_at": iso_time(now),
        "closed_at": iso_time(now) if closed else None,
    }


def _label(dice: Dice, repo: Repository) -> Document:
    name = dice.favourite(words.vocabulary(words.LATIN)[2000:4000], 1.1)
    color = Dice(name[:3]).hex(6)
    return {"url": f"{repo.api}/labels/{name}", "name": name, "color": color}


def _planning(dice: Dice, seed: int, repo: Repository, now: int, share: float) -> Document:
    return {
        "assignee": full_account(anyone(dice, seed)) if dice.chance(share * 1.2) else None,
        "milestone": _milestone(seed, repo, now) if dice.chance(share * 0.9) else None,
    }


def _milestone(seed: int, repo: Repository, now: int) -> Document:
    dice = Dice(f"{seed} milestone {repo.id}")
    number, closed = 1 + dice.magnitude(0.7, 0.5), dice.chance(0.01)
    url = f"{repo.api}/milestones/{number}"
    return {
        "url": url,
        "labels_url": f"{url}/labels",
        "id": dice.between(100_000, 920_000),
        "number": number,
        "title": title(dice, 10),
        "description": title(dice, 60) if dice.chance(0.8) else None,
        "creator": full_account(anyone(dice, seed)),
        "open_issues": dice.magnitude(0.9, 0.5),
        "closed_issues": dice.magnitude(1.0, 0.7),
        "state": "closed" if closed else "open",
        **_dates(dice, now, closed),
        "due_on": iso_time(START_SECONDS + 86_400 * number) if dice.chance(0.43) else None,
    }

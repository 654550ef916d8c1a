"""Keys, tokens and passwords that a text spells out, known by their form or by their name."""

import re
from functools import cache
from importlib import import_module

from regtrack.tracker.model.variables import looks_secret

# The plugins of detect-secrets that know a service's keys by their form. Those that go by entropy
# would also take the hashes in torch's generated names, and so garble errors.
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# The services of machine learning, which it lacks, and two forms of which it finds only the start.
_FORMS = (
    r"\b(?:hf|api_org|github_pat|wandb_v1|r8|gsk)_(?=\w*[A-Z\d])\w{20,}",
    r"\b(?:sk|nvapi|xai)-(?=[\w-]*[A-Z\d])[\w-]{16,}",
    r"\bAIza[\w-]{35}",
    r"(?<=\bBearer )[\w.~+/=-]{16,}",
    r"\beyJ[\w=-]{8,}\.[\w=-]{8,}\.[\w=-]*",
    r"(?<=PRIVATE KEY-----)[\w\s+/=\\\"']{40,}(?=-----END)",
)
# NAME = "text", NAME: str = "text", "NAME": "text", ["NAME"] = "text", ("NAME", "text"),
# ("--NAME", default="text") and login("text").
_NAMED = re.compile(
    r"""(?<![\w-])([\w-]{3,80})(?:["']\]?)?(?:: *str)? *"""
    r"""(?:[=:(]|(?<=["']),(?:[^()\n]{0,80}?default *=)?)\s{0,40}"""
    r"""[rbu]?(["'])(?=([^"'\n]{4,400})\2)"""
)
# In a command line or a comment, as NAME=text.
_UNQUOTED = re.compile(r"(?<![\w-])([\w-]{3,80})(?:=|: | )(?=([\w.+/=-]{10,400}))")
# A model has keys and tokens too. Only these names say "secret" whatever the value looks like.
_SURELY = re.compile(
    r"(?i)PASSW|SECRET|CREDENTIAL|^login$|(API|ACCESS|AUTH|PRIVATE|HF|HUB|GH)[_-]?(KEY|TOKEN)$"
)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{10,}")
_VARIABLE = re.compile(r"[A-Z]+(_[A-Z]+)+")  # the name of the place where the secret is


@cache
def _forms() -> list[re.Pattern[str]]:
    patterns = [re.compile(form) for form in _FORMS]
    for module, name in _DETECTORS.items():
        patterns += getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
    return patterns


def keys_in(text: str) -> set[str]:
    """Those that have the form of some service's."""
    matches = (found for form in _forms() for found in form.finditer(text))
    return {_key_of(found) for found in matches}


def _key_of(found: re.Match[str]) -> str:
    """Where a pattern takes in the name too, its last group is the key."""
    last = found[found.lastindex or 0]
    return last if len(last) >= 32 else found[0]


def secrets_in(source: str) -> set[str]:
    """Those of a script, which may also give one away by the name that it has."""
    found = keys_in(source)
    for name, _, value in _NAMED.findall(source):
        is_named_so = _SURELY.search(name) or (looks_secret(name) and _RANDOM.search(value))
        if is_named_so and not _VARIABLE.fullmatch(value) and not value.startswith(("/", "~")):
            found.add(value)
    for name, value in _UNQUOTED.findall(source):
        if looks_secret(name) and _RANDOM.search(value):
            found.add(value)
    return found

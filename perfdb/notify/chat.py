"""Posts to chat rooms through Apprise, which is imported only once it is needed."""

import re
import sys
from typing import TYPE_CHECKING

from perfdb.measure.errors import InvalidInput
from perfdb.notify import chat_text
from perfdb.notify.channels import NotTaken
from perfdb.notify.models import Delivery, EventType, ReceiverSecrets
from perfdb.projects.outbound import refuse_private_host

if TYPE_CHECKING:
    from apprise import AppriseAsset, NotifyBase

# Options that name a file to read or fetch, and those that would hide a failure from the outbox.
REFUSED_OPTIONS = re.compile(r"template|attach|pgp.*|.*file|optional|retry|wait")
PRINTERS = {"cups", "cupss", "ipp", "ipps"}
UNKNOWN_URL = (
    "this is no chat URL that Apprise knows; paste the webhook URL of Slack, Teams, Discord or "
    "Google Chat, or write an Apprise URL such as matrixs://TOKEN@HOST/#ROOM"
)
# They choose a message's colour.
TONES: dict[str, str] = {
    **dict.fromkeys((EventType.OPENED, EventType.REOPENED, EventType.RESTORED), "failure"),
    **dict.fromkeys((EventType.FIXED, EventType.RESUMED), "success"),
    EventType.MISSED: "warning",
}
STATUS_IN_LOG = re.compile(r"\b(?:error|status|code)[= ]+([1-5]\d\d)\b", re.IGNORECASE)


def check_url(url: str) -> str:
    """The name of its service, if it is a URL that may be called."""
    service = _load(url)
    # In most URLs a token stands where the host would.
    if "host" in service.template_tokens and service.host:
        refuse_private_host(service.host, "url")
    return str(service.service_name)


def post(to: ReceiverSecrets, delivery: Delivery) -> None:
    from apprise import Apprise

    service, tone = _load(to.url), TONES.get(delivery.event_type, "info")
    title, body, text_format = delivery.subject, delivery.payload, "text"
    # Apprise's own conversion would put backslashes into the link.
    if service.resolve_format("text") == "markdown":
        body, text_format = chat_text.as_markdown(body), "markdown"
        # Such a service has no field for a title, which then leads the body.
        title = title if service.title_maxlen > 0 else chat_text.escape_markdown(title)
    with Apprise(service, asset=_asset()).notify(body, title, tone, text_format) as result:
        if result:
            return
        # Its log may quote the URL or the answer, so only a status is taken from it.
        logged = " ".join(entry.message for entry in result.logs())
    if status := STATUS_IN_LOG.search(logged):
        raise NotTaken(f"it answered {status[1]}")
    raise NotTaken("it could not be reached, or did not take the message")


def _load(url: str) -> "NotifyBase":
    from apprise import Apprise
    from apprise.plugins import N_MGR, url_to_dict

    # Checked before the service is made, as some open their files or devices right then.
    if not (parts := url_to_dict(url)) or parts["schema"] not in N_MGR:
        raise InvalidInput(UNKNOWN_URL, "url")
    if parts["schema"] in PRINTERS or not _uses_http(N_MGR[parts["schema"]]):
        raise InvalidInput("only services that take messages over HTTP can be used", "url")
    for option in parts.get("qsd", ()):
        if REFUSED_OPTIONS.fullmatch(option):
            raise InvalidInput(f"the option {option[:30]} is not allowed", "url")
    if (service := Apprise.instantiate(parts, asset=_asset())) is None:
        raise InvalidInput("a part of this URL is missing or wrong, such as its token", "url")
    return service


def _uses_http(service: type) -> bool:
    """The others act on the server itself, as desktops and syslog do, or connect where the address
    guard may not see it. This also sorts the services that later versions of Apprise add."""
    return any(hasattr(sys.modules[each.__module__], "requests") for each in service.__mro__)


def _asset() -> "AppriseAsset":
    from apprise import AppriseAsset

    return AppriseAsset(
        app_id="perfdb",
        app_desc="perfdb",
        image_url_mask="",
        image_url_logo="",
        image_path_mask=False,
        # Both keep the call in this thread, which the address guard watches.
        async_mode=False,
        service_timeout=0,
        # No file is read or fetched, whichever option names it.
        allow_path=[],
        reject_url="*",
        allow_templates=False,
    )

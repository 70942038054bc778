"""Sends an email, and tells a server that is out of reach from one that refuses this message."""

import re
import smtplib
from contextlib import suppress

from django.core.mail import get_connection

from perfdb.notify.channels import ChannelDown, Undeliverable
from perfdb.notify.emails import compose
from perfdb.notify.models import Delivery

# Only RFC 3463's codes for a bad recipient: others also come from a sender set up wrongly.
NO_SUCH_MAILBOX = re.compile(rb"5\.1\.(1|2|3|6|10)\b")


def send_email(batch: list[Delivery]) -> None:
    connection = get_connection()
    try:
        connection.open()
    except OSError as error:
        raise ChannelDown from error
    try:
        connection.send_messages([compose(batch)])
    except smtplib.SMTPRecipientsRefused as error:
        ((code, text),) = error.recipients.values()
        if code >= 500 and NO_SUCH_MAILBOX.match(text):
            raise Undeliverable from error
        raise
    finally:
        # A message that the server took is sent, even if the goodbye fails.
        with suppress(OSError):
            connection.close()

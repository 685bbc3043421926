"""Opens an S3 bucket with the credentials, region and endpoint that the AWS tools would use."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.store import S3Store

from ..schemas import BadInput

_SHORT_TIMEOUTS = Config(connect_timeout=10, read_timeout=10, retries={"total_max_attempts": 2})
_SIGNED_REGION = re.compile(r"Credential=[^/]+/\d+/([^/]+)/")
"""The region in an Authorization header, as in Credential=AKIA.../20260301/eu-west-3/s3/."""
_CREDENTIALS_TTL = timedelta(minutes=9)
"""Botocore renews credentials ten minutes before they lapse, so it must be asked more often."""


@dataclass(frozen=True)
class BucketAddress:
    """The URL and the region at which an S3 bucket is reached."""

    url: str
    """With the bucket's name in its host or in its path."""
    region: str


def bucket_store(location: str) -> S3Store:
    """Return the object store for an address such as s3://bucket/prefix."""
    is_public = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("true", "1")
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        if is_public:
            credentials = None
            config = _SHORT_TIMEOUTS.merge(Config(signature_version=UNSIGNED))
        else:
            credentials = _credentials(session, location)
            config = _SHORT_TIMEOUTS
        client = session.client("s3", config=config)
    except (BotoCoreError, ClientError, ValueError) as error:
        raise _needs_credentials(location, cause=str(error).rstrip(".")) from None

    address = locate_bucket(client, urlsplit(location).netloc)
    if credentials:
        credentials.config = {"region": address.region}
    options: Any = {"allow_http": True} if address.url.startswith("http://") else None
    return S3Store.from_url(
        location,
        credential_provider=credentials,
        endpoint=address.url,
        # True makes obstore use our address as it is. But where this variable is set, obstore
        # prefers the variable's address, which lacks the bucket.
        virtual_hosted_style_request="AWS_ENDPOINT_URL_S3" not in os.environ,
        client_options=options,
    )


def locate_bucket(client: Any, bucket: str) -> BucketAddress:
    """Send a HeadBucket request, and return the URL and the region that boto3 finally used.

    It follows S3's redirect to the bucket's region, and applies the settings for FIPS, dual-stack
    and private endpoints. obstore does none of that.
    """
    requests = []
    client.meta.events.register(
        "before-send.s3.HeadBucket", lambda request, **_: requests.append(request)
    )
    try:
        # A refusal still shows the way, and a user may have rights to one prefix only.
        with suppress(ClientError):
            client.head_bucket(Bucket=bucket)
    except BotoCoreError as error:
        if not requests:  # otherwise the first read reports it, as it does any other fault
            raise BadInput(
                f"s3://{bucket} cannot be reached with these AWS settings: {error}"
            ) from None

    last = requests[-1]
    signed = _SIGNED_REGION.search(str(last.headers.get("Authorization", "")))
    region = signed[1] if signed else client.meta.region_name
    return BucketAddress(url=last.url.rstrip("/"), region=region)


def _credentials(session: boto3.Session, location: str) -> Boto3CredentialProvider:
    """Return a provider of the session's credentials for obstore. Raises BadInput if it has none.

    The provider also renews them.
    """
    if session.get_credentials() is None:
        raise _needs_credentials(location, cause="none were found")
    credentials = Boto3CredentialProvider(session, ttl=_CREDENTIALS_TTL)
    credentials()  # an expired login shows here, with its own message
    return credentials


def _needs_credentials(location: str, cause: str) -> BadInput:
    """Return the error for credentials that are missing or unusable."""
    return BadInput(
        f"{location} needs AWS credentials: {cause}. Set AWS_PROFILE, log in with "
        "`aws sso login`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
    )

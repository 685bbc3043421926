"""A bucket, reached with the credentials, region and endpoint that the AWS tools would use."""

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

_BRIEFLY = Config(connect_timeout=10, read_timeout=10, retries={"total_max_attempts": 2})
_SIGNED_FOR = re.compile(r"Credential=[^/]+/\d+/([^/]+)/")


@dataclass(frozen=True)
class BucketAddress:
    url: str
    """With the bucket's name in its host or in its path."""
    region: str


def bucket_store(location: str) -> S3Store:
    is_public = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("true", "1")
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        credentials = None if is_public else _credentials(session)
        config = _BRIEFLY.merge(Config(signature_version=UNSIGNED)) if is_public else _BRIEFLY
        client = session.client("s3", config=config)
    except (BotoCoreError, ClientError, ValueError) as error:
        cause = "none were found" if "get_credentials" in str(error) else str(error).rstrip(".")
        raise BadInput(
            f"{location} needs AWS credentials: {cause}. Set AWS_PROFILE, log in with `aws sso login`, or set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None

    address = locate_bucket(client, urlsplit(location).netloc)
    if credentials:
        credentials.config = {"region": address.region}
    options: Any = {"allow_http": True} if address.url.startswith("http://") else None
    return S3Store.from_url(
        location,
        credential_provider=credentials,
        endpoint=address.url,
        # True makes obstore use our address as it is. But it prefers this variable's, which lacks the bucket.
        virtual_hosted_style_request="AWS_ENDPOINT_URL_S3" not in os.environ,
        client_options=options,
    )


def locate_bucket(client: Any, bucket: str) -> BucketAddress:
    """Return where boto3 ends up when it asks for a bucket.

    It follows S3's redirect to the bucket's region, and applies the settings for FIPS, dual-stack and private
    endpoints. obstore does none of that.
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
    signed_for = _SIGNED_FOR.search(str(last.headers.get("Authorization", "")))
    return BucketAddress(
        url=last.url.rstrip("/"), region=signed_for[1] if signed_for else client.meta.region_name
    )


def _credentials(session: boto3.Session) -> Boto3CredentialProvider:
    # Botocore renews credentials ten minutes before they lapse, so they must be asked for more often than that.
    credentials = Boto3CredentialProvider(session, ttl=timedelta(minutes=9))
    credentials()  # an expired login shows here, with its own message
    return credentials

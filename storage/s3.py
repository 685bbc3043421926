"""A bucket, reached with the credentials, region and endpoint that the AWS tools would use."""

import os
from datetime import timedelta
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.store import S3Store

from ..schemas import BadInput


def bucket_store(location: str) -> S3Store:
    if os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("true", "1"):  # a public bucket
        return S3Store.from_url(location)
    try:
        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        # Botocore renews credentials ten minutes before they lapse, so they must be asked for more often than that.
        credentials = Boto3CredentialProvider(session, ttl=timedelta(minutes=9))
        credentials()  # an expired login shows here, with its own message
        endpoint = session.client("s3").meta.endpoint_url
    except (BotoCoreError, ClientError, ValueError) as error:
        cause = "none were found" if "get_credentials" in str(error) else str(error).rstrip(".")
        raise BadInput(
            f"{location} needs AWS credentials: {cause}. Set AWS_PROFILE, log in with `aws sso login`, or set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    if endpoint.endswith(".amazonaws.com") and not os.environ.get("AWS_ENDPOINT_URL_S3"):
        return S3Store.from_url(location, credential_provider=credentials)
    options: Any = {"allow_http": True} if endpoint.startswith("http://") else None
    return S3Store.from_url(location, credential_provider=credentials, endpoint=endpoint, client_options=options)

"""Signing in to Amazon MSK with IAM."""

import os
import re
from collections.abc import Callable

from maxset_consumer.settings import ConnectionSettings, SettingsError

_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def token_source(settings: ConnectionSettings) -> Callable[[str], tuple[str, float]]:
    """A client's `oauth_cb`, which signs with the credentials that AWS's own tools would find."""
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise SettingsError("AWS_MSK_IAM needs an extra: pip install 'maxset[msk]'") from None
    in_host = _REGION_IN_HOST.search(settings.bootstrap)
    region = settings.aws_region or (in_host[1] if in_host else os.environ.get("AWS_REGION"))
    if not region:
        raise SettingsError("AWS_MSK_IAM needs --aws-region, since --bootstrap does not name the region")

    def sign(_: str) -> tuple[str, float]:
        token, expiry_ms = generate_auth_token(region)
        return token, expiry_ms / 1000

    try:
        sign("")  # a client would only time out, and not say why
    except Exception as error:  # each source of credentials has errors of its own
        # The signer trips over the None that stands for no credentials.
        cause = "none were found" if isinstance(error, AttributeError) else " ".join(str(error).split())
        raise SettingsError(f"AWS_MSK_IAM needs AWS credentials: {cause}") from None
    return sign

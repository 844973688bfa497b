"""The `notify` key of the config."""

from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from collector.parsing.documents import Section


class Receiver(Section):
    url: SecretStr  # chat services put the secret in the path
    token_file: Path | None = None
    ca: Path | None = None

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url


class NotifySettings(Section):
    alertmanagers: tuple[Receiver, ...] = ()
    webhooks: tuple[Receiver, ...] = ()
    # An alert's runbook is this, then its kind. By default the daemon serves the runbooks itself.
    runbook_url: str = Field("", pattern=r"^(https?://\S+)?$")

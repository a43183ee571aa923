"""The HTTP client of all services, with one retry policy and with errors that name a remedy."""

import logging
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar

import httpx
from truststore import SSLContext

from dormant.common.errors import DormantError, create_disk_error
from dormant.trackers.address import get_environment_value, get_url_origin
from dormant.trackers.credentials import Credentials
from dormant.trackers.download_cache import NonResumableError

log = logging.getLogger(__name__)

JsonValue = Any  # A response body. `translate_malformed_responses` reports an unexpected structure.
Result = TypeVar("Result")

# The limits apply to each request. Both kinds of delay double after each attempt.
MAX_RETRIES = 5
INITIAL_RETRY_DELAY_SECONDS = 0.25
MAX_RATE_LIMIT_WAITS = 12
INITIAL_BACKOFF_SECONDS = 60  # This is used if a rate limit response specifies no delay.
MAX_BACKOFF_SECONDS = 900
MAX_RATE_LIMIT_DELAY_SECONDS = 2 * 3600
MAX_SERVER_MESSAGE_LENGTH = 300  # characters

_TIMEOUT = httpx.Timeout(90, connect=10)  # seconds
_RESUME_HINT = "Run the command again later to resume the download."


class RateLimitError(Exception):
    """The server applied a rate limit, so the request must be repeated after a delay."""


class TransientError(Exception):
    """The request failed for a reason that can be temporary, so it should be retried."""


class HttpClient:
    """Sends requests to one server. It follows no redirects, so a token cannot reach another."""

    def __init__(self, url: str, credentials: Credentials) -> None:
        self.host = get_url_origin(url)  # It includes the scheme and any port.
        self.credentials = credentials
        headers = {"Accept": "application/json", "User-Agent": "dormant"} | credentials.headers
        try:
            self._client = httpx.Client(
                headers=headers, timeout=_TIMEOUT, verify=_get_trust_store()
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            # The original message is omitted, because it can contain the proxy's password.
            raise DormantError(
                "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. Check its URL. "
                "For a SOCKS proxy, run: pip install 'httpx[socks]'"
            ) from None
        except OSError as error:
            raise create_disk_error(
                error, "Cannot read the CA certificates in SSL_CERT_FILE"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception_info: object) -> None:
        self._client.close()

    def send_request(
        self,
        url: str,
        parse_response: Callable[[httpx.Response, JsonValue], Result],
        payload: object = None,
        reduce_payload: Callable[[], bool] | None = None,
    ) -> Result:
        """POST `payload` as JSON, or GET without one, and return the result of `parse_response`.

        `parse_response` receives the response and its body. It can raise `RateLimitError` or
        `TransientError` to repeat the request. After a transient failure, `reduce_payload` can
        modify `payload` to request less data. If it returns True, the failure is not counted.
        """
        failure_count = wait_count = 0
        while True:
            headers = httpx.Headers()
            try:
                response = self._client.request("POST" if payload else "GET", url, json=payload)
                headers = response.headers
                return parse_response(response, self._read_body(response))
            except httpx.InvalidURL as error:
                raise self.create_error(
                    f"cannot be queried: {error}. Check the tracker's URL."
                ) from None
            except RateLimitError:
                backoff = min(INITIAL_BACKOFF_SECONDS * 2**wait_count, MAX_BACKOFF_SECONDS)
                delay_seconds = _get_requested_delay(headers) or backoff
                wait_count += 1
                if (
                    wait_count > MAX_RATE_LIMIT_WAITS
                    or delay_seconds > MAX_RATE_LIMIT_DELAY_SECONDS
                ):
                    raise self.create_error(
                        f"applies a rate limit that lasts too long to wait for. {_RESUME_HINT}"
                    ) from None
                log.info("%s applied a rate limit. Waiting %.0f s.", self.host, delay_seconds)
            except (TransientError, httpx.RequestError) as error:
                if _is_certificate_error(error):
                    raise self.create_error(
                        f"has a certificate that is not trusted ({error}). Add its CA to the "
                        "system's trust store, or set SSL_CERT_FILE to a file of CA certificates."
                    ) from None
                delay_seconds = INITIAL_RETRY_DELAY_SECONDS * 2**failure_count
                if not (reduce_payload and reduce_payload()):
                    failure_count += 1
                if failure_count > MAX_RETRIES:
                    cause = self.credentials.redact_secrets(str(error)) or type(error).__name__
                    raise self.create_error(
                        f"failed {failure_count} times: {cause}. {_RESUME_HINT}"
                    ) from None
            time.sleep(delay_seconds)

    def create_error(
        self, description: str, error_type: type[DormantError] = DormantError
    ) -> DormantError:
        """Return a "server-failed" error whose message is the host followed by `description`."""
        return error_type(f"{self.host} {description}", "server-failed", self.host)

    def _read_body(self, response: httpx.Response) -> JsonValue:
        """Return the JSON of a successful response, or raise the error that its status implies."""
        status, hint = response.status_code, self.credentials.hint
        if _is_rate_limited(response):
            raise RateLimitError
        if status >= 500 or status == httpx.codes.REQUEST_TIMEOUT:
            raise TransientError(self._describe_failure(response).rstrip("."))
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise self.create_error(
                f"refused the login ({self._describe_failure(response)}). {hint}"
            )
        if status >= 400:
            raise self.create_error(
                f"rejected the request ({self._describe_failure(response)}). "
                f"Check the tracker's URL and the project's name. {hint}",
                NonResumableError,
            )
        if status >= 300:
            location = response.headers.get("location", "").partition("?")[0]
            raise self.create_error(
                f"redirects to {self.credentials.redact_secrets(location)}, and redirects are not "
                f"followed. If the project has moved, pass its new URL. {hint}"
            )
        try:
            return response.json()
        except ValueError:
            raise TransientError(
                "the response is not JSON, so the URL may be wrong or may lead to a login page"
            ) from None

    def _describe_failure(self, response: httpx.Response) -> str:
        """Return text such as "HTTP 404: Not Found", with the server's message if it sent one."""
        description = f"HTTP {response.status_code}"
        with suppress(ValueError, AttributeError, TypeError, KeyError):
            body = response.json()
            message = body.get("message") or body.get("error") or " ".join(body["errorMessages"])
            redacted_message = self.credentials.redact_secrets(str(message))
            description += f": {redacted_message[:MAX_SERVER_MESSAGE_LENGTH]}"
        return description


def _get_trust_store() -> ssl.SSLContext | bool:
    """Return httpx's `verify` argument: the system's store, where companies install their CAs.

    If the environment names CA certificates, return True, so that httpx loads those instead.
    """
    if get_environment_value("SSL_CERT_FILE", "SSL_CERT_DIR"):
        return True
    return SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _is_certificate_error(error: BaseException | None) -> bool:
    """Return whether a failed certificate verification is among the causes of `error`."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return bool(error)


def _is_rate_limited(response: httpx.Response) -> bool:
    """Return whether `response` reports a rate limit, for which services use three statuses."""
    status, has_retry_after = response.status_code, "retry-after" in response.headers
    if status == httpx.codes.FORBIDDEN:
        return has_retry_after or "rate limit" in response.text.lower()
    if status == httpx.codes.SERVICE_UNAVAILABLE:
        return has_retry_after
    return status == httpx.codes.TOO_MANY_REQUESTS


def _get_requested_delay(headers: httpx.Headers) -> float | None:
    """Return the delay in seconds that the server requests, measured by the server's clock."""
    server_time = _parse_seconds(headers.get("date", "")) or time.time()
    if (retry_after := _parse_seconds(headers.get("retry-after", ""))) is not None:
        is_duration = headers["retry-after"][0].isdigit()  # Otherwise it is an HTTP date.
        return max(retry_after if is_duration else retry_after - server_time, 0.1)
    for prefix in ("x-ratelimit", "ratelimit"):
        reset_time = _parse_seconds(headers.get(f"{prefix}-reset", ""))
        if reset_time is not None and headers.get(f"{prefix}-remaining", "0") == "0":
            return max(reset_time - server_time, 0) + 1
    return None


def _parse_seconds(header_value: str) -> float | None:
    """Return a number unchanged, an HTTP date as Unix seconds, and None for any other value."""
    if header_value.replace(".", "", 1).isdecimal():
        return float(header_value)
    with suppress(ValueError):
        return parsedate_to_datetime(header_value).timestamp()
    return None

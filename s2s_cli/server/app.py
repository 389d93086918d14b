"""LibreTranslate's /translate and /languages, a health check, and a page."""

import hmac
import json
import logging
import socket
from importlib.resources import files
from typing import Any, Literal

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from s2s_cli.corpus.languages import english_name
from s2s_cli.decoding.pieces import MAX_LINE_CHARACTERS
from s2s_cli.errors import UserError
from s2s_cli.server.batching import Batcher, Languages, Overloaded
from s2s_cli.server.documents import Html, PlainText

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1_000_000
MAX_CHARACTERS = MAX_LINE_CHARACTERS
SHUTDOWN_SECONDS = 120
PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'"


class Order(BaseModel):
    q: str | list[str]
    source: str
    target: str
    format: Literal["text", "html", ""] | None = None


def create_app(batcher: Batcher, api_key: str | None) -> FastAPI:
    if api_key == "":
        raise UserError("The API key is empty. Give one, or leave it out.")
    app = FastAPI(openapi_url=None)
    page = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    served = [
        {
            "code": code,
            "name": english_name(code),
            "targets": [to for source, to in batcher.translators if source == code],
        }
        for code in sorted({code for languages in batcher.translators for code in languages})
    ]

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.post("/translate")
    async def translate(request: Request) -> Response:
        fields = await _fields(request)
        if api_key and not hmac.compare_digest(ascii(fields.get("api_key")), ascii(api_key)):
            raise HTTPException(403, "This server needs a valid api_key.")
        try:
            order = Order.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            raise HTTPException(400, f"Invalid request: {problem['loc'][0]}: {problem['msg']}.") from None
        return JSONResponse(await _answer(order, batcher))

    @app.get("/languages")
    async def languages() -> Response:
        return JSONResponse(served)

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/")
    async def front_page() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})

    return app


def serve(app: FastAPI, host: str, port: int) -> None:
    """Until SIGTERM or Ctrl-C, after which accepted requests are finished. No request is logged."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(app, access_log=False, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    uvicorn.Server(config).run([listener])


async def _fields(request: Request) -> dict[str, Any]:
    """From JSON, or from a form and the query."""
    size = 0

    async def within_limit() -> Any:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES or message["type"] == "http.disconnect":
            raise HTTPException(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
        return message

    limited = Request(request.scope, within_limit)
    if "json" not in request.headers.get("content-type", ""):
        return {**request.query_params, **await limited.form(max_files=0)}
    try:
        return {**json.loads(await limited.body())}
    except ValueError, TypeError, RecursionError:
        raise HTTPException(400, "Invalid request: the body is no JSON object in UTF-8.") from None


async def _answer(order: Order, batcher: Batcher) -> dict[str, object]:
    texts, languages = [order.q] if isinstance(order.q, str) else order.q, _languages(order, batcher)
    if order.format == "html" and batcher.translators[languages].description.copying_exceptions is None:
        raise HTTPException(400, "This model was trained without data.protect, so it cannot keep HTML whole.")
    too_long = HTTPException(413, f"A request may have at most {MAX_CHARACTERS:,} characters of text.")
    if sum(map(len, texts)) + len(texts) - 1 > MAX_CHARACTERS:
        raise too_long
    documents = [Html(text) if order.format == "html" else PlainText(text) for text in texts]
    lines = [line for document in documents for line in document.lines]
    if any(len(line) > MAX_LINE_CHARACTERS for line in lines):  # stand-ins can be longer than their tags
        raise too_long
    try:
        translations = iter(await batcher.translate(languages, lines))
        results = [document.rebuilt(translations) for document in documents]
    except Overloaded:
        raise HTTPException(429, "Too much text is waiting. Try again soon.", {"Retry-After": "5"}) from None
    except Exception as error:  # its message may quote a user's text
        log.error(f"A translation failed with {type(error).__name__}.")
        raise HTTPException(500, "The translation failed.") from None

    answer: dict[str, list[Any]] = {"translatedText": results}
    if order.source == "auto":
        answer["detectedLanguage"] = [{"language": languages[0], "confidence": 0}] * len(results)
    return {key: values[0] if isinstance(order.q, str) else values for key, values in answer.items()}


def _languages(order: Order, batcher: Batcher) -> Languages:
    """Nothing is detected: `auto` serves where one model alone has the target."""
    asked = order.source.lower(), order.target.lower()
    fitting = [
        own for own in batcher.translators if own[1].lower() == asked[1] and asked[0] in ("auto", own[0].lower())
    ]
    if len(fitting) != 1:
        served = ", ".join(map(" to ".join, batcher.translators))
        raise HTTPException(400, f"Invalid request: source and target must name one of these: {served}.")
    return fitting[0]

"""The console and GraphiQL. The files are public: every answer behind them needs a key."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.staticfiles import StaticFiles

FOLDER = Path(__file__).parent / "static"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "font-src 'self' data:; connect-src 'self'; worker-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_FOREVER = {"cache-control": "public, max-age=31536000, immutable"}

_files = StaticFiles(directory=FOLDER, check_dir=False)


def page(name: str) -> Response:
    if not (FOLDER / name).is_file():
        return PlainTextResponse("This installation was built without its web pages.", 404)
    return FileResponse(FOLDER / name, headers=_HEADERS)


async def file_or_console(request: Request) -> Response:
    """A path that names no file is one of the console's own routes."""
    path = request.path_params["path"]
    try:
        response = await _files.get_response(path, request.scope)
    except HTTPException:
        if not path or "text/html" in request.headers.get("accept", ""):
            return page("index.html")
        return PlainTextResponse("Not Found", 404)
    response.headers.update(_HEADERS | _FOREVER if path.startswith("assets/") else _HEADERS)
    return response

"""The web application. It only answers GET, and only under this computer's own names."""

from importlib.resources import files

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from kids_bo.control.live.board import Board
from kids_bo.tuning.reports import page

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def application(board: Board, title: str) -> Starlette:
    script = files(__package__).joinpath("live.js").read_text(encoding="utf-8")

    async def whole(request: Request) -> Response:
        texts = {name: text for name, (_, text) in board.sections.items()}
        return HTMLResponse(page.framed(title, texts, script="live.js"), headers=HEADERS)

    async def news(request: Request) -> Response:
        """Give the sections whose versions differ from those in the query."""
        changed = {
            name: (version, text)
            for name, (version, text) in board.sections.items()
            if request.query_params.get(name) != str(version)
        }
        return JSONResponse(changed, headers=HEADERS)

    async def live(request: Request) -> Response:
        return Response(script, headers=HEADERS, media_type="text/javascript")

    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    routes = [Route("/", whole), Route("/sections", news), Route("/live.js", live)]
    return Starlette(routes=routes, middleware=[hosts])

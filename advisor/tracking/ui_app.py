"""MLflow's own server, with a first page that opens in the mode for model training.

The UI keeps its mode in the browser, and without this every link inside it leads back to the pages for GenAI.
"""

from typing import Any

lazy from mlflow.server import fastapi_app
lazy from starlette.middleware.base import BaseHTTPMiddleware
lazy from starlette.responses import HTMLResponse

_SCRIPT = b"""<head><script>localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"'</script>"""


def create_app() -> Any:
    return BaseHTTPMiddleware(fastapi_app.app, _with_mode)


async def _with_mode(request: Any, answer: Any) -> Any:
    response = await answer(request)
    if request.url.path != "/" or response.status_code != 200:
        return response
    page = b"".join([chunk async for chunk in response.body_iterator])
    headers = {name: value for name, value in response.headers.items() if name != "content-length"}
    return HTMLResponse(page.replace(b"<head>", _SCRIPT, 1), headers=headers)

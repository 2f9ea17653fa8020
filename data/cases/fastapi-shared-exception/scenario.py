"""Send one request without a token to a FastAPI app that keeps its 401 error in a constant."""

import httpx
from fastapi import Depends, FastAPI, Header, HTTPException

NOT_SIGNED_IN = HTTPException(401, "Sign in first")
app = FastAPI()


def member(authorization: str = Header("")):
    if not authorization:
        raise NOT_SIGNED_IN
    return authorization


@app.get("/basket")
async def basket(who: str = Depends(member)):
    return {"items": []}


def setup():
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


async def step(client):
    assert (await client.get("/basket")).status_code == 401

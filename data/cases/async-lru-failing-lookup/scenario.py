"""Look up a user who does not exist and handle the error."""

from async_lru import alru_cache


@alru_cache(maxsize=32)
async def load_user(user_id):
    raise LookupError(f"no user {user_id}")


async def step():
    try:
        await load_user(404)
    except LookupError:
        return
    raise AssertionError("the lookup should have failed")

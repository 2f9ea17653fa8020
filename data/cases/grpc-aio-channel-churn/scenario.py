"""Make an asyncio gRPC channel for one job and close it again."""

import socket

import grpc


def setup():
    return socket.create_server(("127.0.0.1", 0))


async def step(listener):
    target = f"ipv4:127.0.0.1:{listener.getsockname()[1]}"
    channel = grpc.aio.insecure_channel(target, options=[("grpc.enable_http_proxy", 0)])
    await channel.close()


def teardown(listener):
    listener.close()

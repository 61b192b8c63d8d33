"""Calls to a daemon's gRPC port."""

import re

import grpc

from harness.weir import ROOT


def call(address: str, method: str, token: str = "", request: bytes = b"") -> bytes:
    """Makes one call as any gRPC client would, and returns the first answer."""
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        metadata = [("authorization", f"Bearer {token}")] if token else []
        return bytes(next(channel.unary_stream(method)(request, metadata=metadata, timeout=60)))


def methods_of(*services: str) -> list[str]:
    texts = [(ROOT / "proto" / f"{name.lower()}_service.proto").read_text() for name in services]
    return [
        f"/weir.proto.{service}Service/{method}"
        for service, text in zip(services, texts, strict=True)
        for method in re.findall(r"rpc (\w+)", text)
    ]

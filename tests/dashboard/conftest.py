from tests.execution.conftest import client, gate, output, shared_client

__all__ = ["client", "gate", "output", "shared_client"]

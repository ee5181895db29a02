"""Clients of the admin port that keep a cookie and its proof, as the console does."""

import httpx


def admin_client(proxy, address="127.0.0.1", **headers):
    """`address` is the loopback address that it connects from."""
    transport = httpx.HTTPTransport(local_address=address, verify=False)
    return httpx.Client(base_url=proxy.admin_url, transport=transport, trust_env=False, headers=headers, timeout=30)


def sign_in(client, **credentials):
    """The cookie goes in a header, so that it stays after signing out, like a copy."""
    response = client.post("/api/sign-in", json=credentials)
    if response.is_success:
        client.cookies.clear()
        client.headers["cookie"] = response.headers["set-cookie"].partition(";")[0]
        client.headers["x-checkrein-console"] = response.json()["proof"]
    return response

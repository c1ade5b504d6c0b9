import ssl

import httpx


def plain_client(url):
    # Left to itself, each client spends longer loading the public authorities than most tests take.
    return httpx.Client(
        base_url=url, trust_env=False, timeout=60, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )

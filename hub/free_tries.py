"""What the throttle counts a password attempt against, so that a stranger cannot lock a user out."""

from hub.names import LONGEST_NAME, tidied
from protocol.throttle import Counted

# Wrong passwords that cost no wait. After these the wait is a second, and doubles with each.
FREE_TRIES_AT_A_NAME_FROM_AN_ADDRESS = 5
FREE_TRIES_FROM_AN_ADDRESS = 20
FREE_TRIES_AT_A_NAME = 50


def from_an_address(name: str, address: str) -> Counted:
    name = tidied(name)[:LONGEST_NAME]
    return {
        ("name from address", name, address): FREE_TRIES_AT_A_NAME_FROM_AN_ADDRESS,
        ("address", address): FREE_TRIES_FROM_AN_ADDRESS,
        ("name", name): FREE_TRIES_AT_A_NAME,
    }


def from_a_known_browser(browser: str) -> Counted:
    """A browser where the user has logged in before is counted alone. No stranger can add to its count."""
    return {("browser", browser): FREE_TRIES_AT_A_NAME_FROM_AN_ADDRESS}


def from_a_login(name: str) -> Counted:
    """For a user who is logged in already, and is asked for the password again."""
    return {("login", name): FREE_TRIES_AT_A_NAME_FROM_AN_ADDRESS}

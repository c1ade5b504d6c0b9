import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.errors import InputError
from protocol.signing import Signer, check_engine_signature

HUB, OTHER = Signer(b"h" * 32), Signer(b"o" * 32)
ENGINE = "e" * 64


@given(st.binary(min_size=32, max_size=32))
def test_the_key_that_zeromq_knows_a_hub_by_checks_its_signatures_and_no_others(seed):
    hub = Signer(seed)
    check_engine_signature(hub.link_keys.public, ENGINE, hub.sign_engine(ENGINE))
    with pytest.raises(InputError, match="another hub"):
        check_engine_signature(hub.link_keys.public, ENGINE, OTHER.sign_engine(ENGINE))


@pytest.mark.parametrize(
    "signature",
    [
        pytest.param("", id="unsigned"),
        pytest.param("not hex", id="garbage"),
        pytest.param(HUB.sign_engine(ENGINE)[:-2], id="cut-off"),
        pytest.param(HUB.sign_engine("f" * 64), id="of-another-engine"),
        pytest.param(HUB.sign_engine(ENGINE)[:64] + OTHER.sign_engine(ENGINE)[64:], id="borrowed-name"),
        pytest.param(("01" + "00" * 31) * 2 + "00" * 32, id="the-neutral-point-that-signs-anything"),
    ],
)
def test_a_bad_signature_is_refused(signature):
    with pytest.raises(InputError, match="no valid signature"):
        check_engine_signature(HUB.link_keys.public, ENGINE, signature)

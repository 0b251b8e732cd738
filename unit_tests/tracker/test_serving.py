"""The code of docs/serving.md."""

import io
import json
import re
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import pytest

from trippy_dst import TripPyDST
from unit_tests.helpers.paths import REPOSITORY_ROOT

PAGE = REPOSITORY_ROOT / "docs" / "serving.md"
HANDLER_CODE, LIMIT_CODE = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


def post_request(body):
    namespace, statuses = {}, []
    exec(HANDLER_CODE, namespace)
    environ = {"REQUEST_METHOD": "POST", "QUERY_STRING": "", "CONTENT_LENGTH": str(len(body))}
    setup_testing_defaults(environ)
    environ["wsgi.input"] = io.BytesIO(body)
    response = validator(namespace["application"])(environ, lambda status, _: statuses.append(status))
    content = json.loads(b"".join(response))
    response.close()
    return statuses[0], content


def test_handler_returns_the_states_of_update(dst):
    offer = [["recommend", "hotel", "name", "worth house"]]
    saved = {}
    for turn in ({"user": "A cheap hotel"}, {"user": "Book it", "system": "The Worth House?", "system_acts": offer}):
        status, saved["state"] = post_request(json.dumps(turn | saved).encode())
        assert (status, saved["state"]) == ("200 OK", dst.update(**turn))
    assert saved["state"]["belief_state"]["hotel"]["name"] == "worth house"


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b"7", b"{}", b'{"user": 1}', b'{"user": "hi", "state": {}}'])
def test_handler_rejects_an_invalid_request(body):
    status, content = post_request(body)
    assert (status, list(content)) == ("400 Bad Request", ["error"])


def test_limit_example_sets_the_limit(capsys):
    max_bytes = TripPyDST.get_kv_cache_info().max_bytes
    try:
        exec(LIMIT_CODE, {})
    finally:
        TripPyDST.set_kv_cache_limit(max_bytes)
    assert capsys.readouterr().out == "200000000\n"

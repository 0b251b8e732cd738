import pytest

from trippy_dst.adapters.convlab import prepare_convlab
from trippy_dst.core.errors import InputError, MissingExtraError


def prepare_or_skip():
    try:
        return prepare_convlab()
    except (MissingExtraError, InputError) as error:
        if " is missing" not in str(error) and not isinstance(error, MissingExtraError):
            raise
        pytest.skip(str(error), allow_module_level=True)

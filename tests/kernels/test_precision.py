import pytest
import torch

from emotion.kernels.precision import without_tf32


@pytest.mark.parametrize("operation", ["conv", "rnn"])
def test_tf32_is_off_inside_the_block_and_back_after_an_error(operation):
    def in_force():
        # What cuDNN's callers read, whatever the public attribute says.
        return torch._C._get_fp32_precision_getter("cuda", operation)

    with pytest.raises(RuntimeError, match="ieee"), without_tf32(operation):
        raise RuntimeError(in_force())
    assert in_force() == "tf32"

import pytest
import torch

from emotion.kernels.precision import without_tf32


@pytest.mark.parametrize("operation", ["conv", "rnn"])
@pytest.mark.parametrize(("kind", "inside"), [("cuda", "ieee"), ("cpu", "tf32")])
def test_tf32_is_off_inside_the_block_for_cuda_alone_and_back_after_an_error(operation, kind, inside):
    def in_force():
        # What cuDNN's callers read, whatever the public attribute says.
        return torch._C._get_fp32_precision_getter("cuda", operation)

    with pytest.raises(RuntimeError, match=inside), without_tf32(operation, torch.device(kind)):
        raise RuntimeError(in_force())
    assert in_force() == "tf32"

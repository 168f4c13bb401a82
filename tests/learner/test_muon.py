import pytest
import torch

from navol.learner.muon import orthogonal


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_it_evens_out_the_singular_values_and_keeps_their_directions(shape):
    u, _, v = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), full_matrices=False)
    evened = u.T @ orthogonal(u * torch.logspace(0, -1.5, 16) @ v).float() @ v.T
    assert 0.6 < evened.diag().min() < evened.diag().max() < 1.25 and (evened - evened.diag().diag()).abs().max() < 0.1

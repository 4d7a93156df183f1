"""Views that are older than their base's `requires_grad`."""

import samebits


def test_a_view_passes_gradients_on_once_its_base_requires_grad():
    base = samebits.ones(2, 2)
    column = base.t()[0]
    base.requires_grad_()
    for _ in range(2):
        (column * samebits.tensor([1.0, 2.0])).sum().backward()
    assert column.requires_grad and base.grad.tolist() == [[2, 0], [4, 0]]


def test_such_a_view_can_still_be_made_a_leaf_or_a_constant():
    base = samebits.ones(2)
    leaf, constant = base[:1], base[1:]
    base.requires_grad_()
    assert leaf.requires_grad and constant.requires_grad
    (leaf.requires_grad_() * constant.requires_grad_(False) * 3).backward()
    assert (leaf.grad.tolist(), constant.requires_grad, base.grad) == ([3], False, None)


def test_views_outside_autograd_stay_outside():
    base, reassigned = samebits.ones(2), samebits.ones(2)
    with samebits.no_grad():
        untracked = base[:1]
    views = [untracked, untracked[0], base.detach()[:1], reassigned[:1]]
    reassigned.data = samebits.zeros(2)
    base.requires_grad_(), reassigned.requires_grad_()
    assert [view.requires_grad for view in views] == [False] * 4

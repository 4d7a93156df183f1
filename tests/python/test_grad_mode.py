import asyncio
import threading

import pytest

import samebits
from samebits import enable_grad, no_grad, set_grad_enabled


def recording():
    """Whether ops are recorded, which is_grad_enabled must report."""
    leaf = samebits.ones(1, requires_grad=True)
    results = [leaf * 2, leaf.exp(), samebits.sum(leaf)]
    assert {result.requires_grad for result in results} == {samebits.is_grad_enabled()}
    return samebits.is_grad_enabled()


def test_blocks_nest():
    with no_grad():
        assert not recording()
        with enable_grad():
            assert recording()
            with set_grad_enabled(False):
                assert not recording()
            assert recording()
        assert not recording()
    assert recording()


def test_one_manager_can_be_entered_again():
    manager = no_grad()
    with manager:
        with manager:
            pass
        assert not recording()
    assert recording()


def test_an_exception_restores_the_mode():
    with pytest.raises(KeyError), no_grad():
        raise KeyError
    assert recording()


def test_set_grad_enabled_acts_at_once():
    with enable_grad():
        set_grad_enabled(False)
        assert not recording()
    with pytest.raises(TypeError, match="set_grad_enabled"):
        set_grad_enabled("no")


def test_a_leaf_can_be_written_without_grad():
    leaf = samebits.ones(2, requires_grad=True)
    with no_grad():
        leaf -= 1
        leaf[0] = 5
    assert (leaf.tolist(), leaf.is_leaf, leaf.requires_grad) == ([5, 0], True, True)


@pytest.mark.parametrize("make_decorator", [no_grad, lambda: no_grad, lambda: set_grad_enabled(False)])
def test_decorated_function(make_decorator):
    @make_decorator()
    def descend(depth):
        return recording() or (depth > 0 and descend(depth - 1))

    assert recording()
    assert (descend(2), descend.__name__) == (False, "descend")
    assert recording()


def test_a_decorated_generator_keeps_its_mode_to_itself():
    seen = []

    @no_grad()
    def steps():
        try:
            seen.append((yield recording()))
            with enable_grad():
                yield recording()
                yield recording()
        except KeyError:
            yield recording()
        finally:
            seen.append(recording())

    generator = steps()
    assert (next(generator), recording()) == (False, True)
    with no_grad():
        assert (generator.send("reply"), recording(), next(generator)) == (True, False, True)
    assert (generator.throw(KeyError()), recording()) == (False, True)
    generator.close()
    assert seen == ["reply", False]


def test_tasks_keep_their_own_modes():
    shared = no_grad()

    async def watch():
        modes = set()
        for _ in range(3):
            await asyncio.sleep(0)
            modes.add(recording())
        return modes

    async def in_block():
        with shared:
            modes = await watch()
        assert recording()
        return modes

    async def main():
        return await asyncio.gather(watch(), in_block(), in_block(), no_grad()(watch)())

    assert asyncio.run(main()) == [{True}, {False}, {False}, {False}]


def test_threads_keep_their_own_modes():
    seen = []

    def work():
        seen.append(recording())
        set_grad_enabled(False)

    for manager, mode in ((no_grad(), False), (enable_grad(), True)):
        with manager:
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
            assert recording() == mode
    assert seen == [True, True]


def test_what_cannot_be_decorated_is_refused():
    async def stream():
        yield

    for target in (stream, dict, 3):
        with pytest.raises(TypeError, match="can decorate"):
            no_grad()(target)

import asyncio
import contextlib
import itertools
import threading

import pytest
import torch

import samebits
from samebits import enable_grad, inference_mode, no_grad, set_grad_enabled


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
    for target in (dict, 3):
        with pytest.raises(TypeError, match="can decorate"):
            no_grad()(target)


def test_a_generator_takes_the_rest_of_its_state_from_whoever_resumes_it():
    @no_grad()
    def steps():
        with samebits.profiler.record_function("own"):
            while True:
                yield recording(), samebits.is_inference_mode_enabled(), samebits.profiler.current_tags()

    generator = steps()
    with inference_mode(), samebits.profiler.record_function("first"):
        assert next(generator) == (False, True, ("first", "own"))
        assert samebits.profiler.current_tags() == ("first",)
    assert samebits.launch(next, generator).result() == (False, False, ("own",))
    del generator
    assert (recording(), samebits.profiler.current_tags()) == (True, ())


@pytest.mark.parametrize("decorator", [inference_mode, inference_mode()])
def test_a_decorated_coroutine_is_in_its_mode_on_both_sides_of_an_await(decorator):
    @decorator
    async def serve():
        before = samebits.ones(1).is_inference()
        await asyncio.sleep(0)
        return before, samebits.ones(1).is_inference()

    async def main():
        return await serve(), recording()

    assert asyncio.run(main()) == ((True, True), True)


def test_a_decorated_async_generator_keeps_its_mode_to_itself():
    seen = []

    @no_grad()
    async def stream():
        try:
            seen.append((yield recording()))
            await asyncio.sleep(0)
            yield recording()
        except KeyError:
            yield recording()
        finally:
            await asyncio.sleep(0)
            seen.append(recording())

    async def main():
        assert [(item, recording()) async for item in stream()] == [(False, True)] * 2
        steps = stream()
        assert [await anext(steps), await steps.asend("reply"), await steps.athrow(KeyError())] == [False] * 3
        assert recording()
        return steps  # unfinished, so the loop closes it as it shuts down

    asyncio.run(main())
    assert seen == [None, False, "reply", False]


def test_leaving_a_block_restores_only_what_it_set():
    with enable_grad():
        with samebits.set_forward_grad_enabled(False):
            set_grad_enabled(False)
        assert (recording(), samebits.is_forward_grad_enabled()) == (False, True)


def guards_of(library):
    forward = (
        samebits.set_forward_grad_enabled if library is samebits else torch.autograd.forward_ad._set_fwd_grad_enabled
    )
    guards = {"no_grad": library.no_grad, "enable_grad": library.enable_grad}
    for name, guard in {
        "grad": library.set_grad_enabled,
        "inference": library.inference_mode,
        "forward": forward,
    }.items():
        guards |= {f"{name}({mode})": lambda guard=guard, mode=mode: guard(mode) for mode in (False, True)}
    return guards


def walk_through(library, nesting):
    """What is seen at each level, on the way in and on the way out."""
    leaf = library.ones(2, requires_grad=True)
    is_forward_enabled = samebits.is_forward_grad_enabled if library is samebits else torch._C._is_fwd_grad_enabled

    def look():
        flags = library.is_grad_enabled(), library.is_inference_mode_enabled(), is_forward_enabled()
        results = leaf * 2, library.ones(1), library.ones(1, requires_grad=True)
        return flags, [(result.requires_grad, result.is_inference()) for result in results]

    def descend(names):
        yield look()
        if names:
            with guards_of(library)[names[0]]():
                yield from descend(names[1:])
            yield look()

    return list(descend(nesting))


@pytest.mark.parametrize("outermost", guards_of(samebits))
def test_every_nesting_up_to_depth_3_agrees_with_pytorch(outermost):
    for inner in itertools.product(guards_of(samebits), repeat=2):
        nesting = outermost, *inner
        assert walk_through(samebits, nesting) == walk_through(torch, nesting), nesting


# Code on `made`, an inference tensor, `plain` and `weight`; whether it runs in inference mode; and whether its result
# is an inference tensor and requires grad, or None if it is refused.
INFERENCE_RULES = [
    ("plain + 1", True, (True, False)),
    ("weight * 2", True, (True, False)),
    ("plain.view(-1)", True, (False, False)),
    ("plain.add_(1)", True, (False, False)),
    ("made.view(-1)", True, (True, False)),
    ("made.add_(1)", True, (True, False)),
    ("made.requires_grad_()", True, (True, True)),
    ("made + 1", False, (False, False)),
    ("made + weight", False, (False, True)),
    ("made.view(-1)", False, (True, False)),
    ("made.detach()", False, (True, False)),
    ("made.clone()", False, (False, False)),
    ("made.clone() * weight", False, (False, True)),
    ("plain.add_(made)", False, (False, False)),
    ("made.requires_grad_(False)", False, (True, False)),
    ("made * weight", False, None),
    ("made.add_(1)", False, None),
    ("made.view(-1).add_(1)", False, None),
    ("made.requires_grad_()", False, None),
    ("setattr(made, 'requires_grad', True)", False, None),
]


@pytest.mark.parametrize("library", [samebits, torch], ids=["samebits", "torch"])
@pytest.mark.parametrize(("code", "inside", "expected"), INFERENCE_RULES)
def test_inference_tensors_follow_pytorchs_rules(library, code, inside, expected):
    names = {"plain": library.ones(2), "weight": library.ones(2, requires_grad=True)}
    with library.inference_mode():
        names["made"] = library.ones(2)
    refusal = pytest.raises(RuntimeError, match=r"(?i)inference") if expected is None else contextlib.nullcontext()
    with refusal, library.inference_mode(inside):
        result = eval(code, names)
        assert (result.is_inference(), result.requires_grad) == expected
    assert (library.is_grad_enabled(), library.is_inference_mode_enabled()) == (True, False)

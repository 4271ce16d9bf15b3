import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parley.protocol.log.merkle import (
    EMPTY_ROOT,
    Frontier,
    Tree,
    proves_consistency,
    proves_inclusion,
)
from tests.log import rfc9162

quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def tree_of(leaves):
    frontier = Frontier()
    completed = [frontier.append(leaf) for leaf in leaves]
    return Tree(len(leaves), lambda end, height: completed[end - 1][height])


def numbered(size, salt=b""):
    return [salt + b"%d" % n for n in range(size)]


def test_every_root_and_proof_of_small_trees_agrees_with_the_rfc():
    assert tree_of([]).root() == rfc9162.mth([])
    for size in range(1, 35):
        leaves = numbered(size)
        tree, root = tree_of(leaves), rfc9162.mth(leaves)
        assert tree.root() == root
        for index in range(size):
            path, proof = rfc9162.path(index, leaves), rfc9162.proof(index + 1, leaves)
            assert tree.inclusion_proof(index) == path
            assert tree.consistency_proof(index + 1) == proof
            assert proves_inclusion(path, leaves[index], index, size, root)
            assert proves_consistency(
                proof, index + 1, rfc9162.mth(leaves[: index + 1]), size, root
            )


@quick
@given(st.integers(1, 700), st.binary(max_size=40), st.data())
def test_a_tree_resumed_at_any_size_agrees_with_the_rfc(size, salt, data):
    leaves = numbered(size, salt)
    index = data.draw(st.integers(0, size - 1))
    tree, frontier = tree_of(leaves), tree_of(leaves[:index]).frontier()
    last = [frontier.append(leaf) for leaf in leaves[index:]][-1]
    assert last == [rfc9162.mth(leaves[-(1 << height) :]) for height in range(len(last))]
    assert tree.root() == rfc9162.mth(leaves)
    assert tree.inclusion_proof(index) == rfc9162.path(index, leaves)
    assert tree.consistency_proof(index + 1) == rfc9162.proof(index + 1, leaves)


@quick
@given(st.integers(2, 70), st.data())
def test_the_verifiers_accept_exactly_what_those_of_the_rfc_accept(size, data):
    leaves = numbered(size)
    at = data.draw(st.integers(1, size - 1))
    root, old_root = rfc9162.mth(leaves), rfc9162.mth(leaves[:at])

    def variants(hashes):
        yield from (hashes, [], hashes[::-1], [*hashes, root])
        for n in range(len(hashes)):
            yield [*hashes[:n], *hashes[n + 1 :]]
            yield [*hashes[:n], EMPTY_ROOT, *hashes[n + 1 :]]

    for m, n in [(at, size), (at + 1, size), (at - 1, size), (at, size + 1), (at, size * 2)]:
        for path in variants(rfc9162.path(at, leaves)):
            claim = (path, leaves[at], m, n, root)
            assert proves_inclusion(*claim) == rfc9162.verify_inclusion(*claim)
        for proof in variants(rfc9162.proof(at, leaves)) if 0 < m < n else ():
            for first in (old_root, root):
                claim = (proof, m, first, n, root)
                assert proves_consistency(*claim) == rfc9162.verify_consistency(*claim)


def test_sizes_that_the_rfc_leaves_out():
    root = rfc9162.mth(numbered(3))
    assert proves_consistency([], 0, EMPTY_ROOT, 3, root)
    assert not proves_consistency([], 0, root, 3, root)
    assert not proves_consistency([], 3, EMPTY_ROOT, 3, root)
    assert not proves_consistency([], 4, root, 3, root)
    assert not proves_inclusion([], b"0", -1, 1, rfc9162.mth([b"0"]))
    with pytest.raises(IndexError):
        tree_of(numbered(3)).inclusion_proof(3)

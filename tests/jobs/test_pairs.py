"""The pairs of duplicates that the report shows, against their definitions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from featrace.data.dataset import PARTS, Dataset
from featrace.data.duplicates import NearDuplicates, find_duplicates
from featrace.data.links import Links


@st.composite
def linked(draw):
    count = draw(st.integers(2, 12))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    dataset = Dataset(
        ids=tuple(map(str, range(count))),
        labels=np.r_[0, 1, generator.integers(2, size=count - 2)],
        classes=("a", "b"),
        parts=np.array(PARTS)[np.sort(np.r_[0, 0, generator.integers(3, size=count - 2)])],
        digests=generator.integers(count, size=count),
        clusters=np.arange(count),
    )

    def search(rows):
        ends = generator.choice(rows, (count // 2, 2))
        ends = ends[ends[:, 0] != ends[:, 1]]
        return NearDuplicates(Links(*ends.T, generator.uniform(0.8, 1, len(ends))))

    return dataset, find_duplicates(dataset, search)


@given(linked())
def test_a_partner_is_a_duplicate_and_that_of_a_leaked_row_is_in_an_earlier_split(found):
    dataset, duplicates = found
    order = [PARTS.index(part) for part in dataset.parts]
    for row, partner in enumerate(duplicates.partners(dataset.parts)):
        others = [k for k, own in enumerate(duplicates.sets) if own == duplicates.sets[row]]
        others.remove(row)
        assert partner in (others or [-1])
        assert (partner >= 0 and order[partner] < order[row]) == any(
            order[other] < order[row] for other in others
        )


@given(linked())
def test_dropping_every_repeat_leaves_one_of_each_set_in_each_split_and_class(found):
    dataset, duplicates = found
    kin = list(zip(duplicates.sets, dataset.parts, dataset.labels, strict=True))
    pairs = duplicates.repeats(dataset)
    assert all(kin[row] == kin[partner] and partner < row for row, partner in pairs)
    assert sorted(np.delete(np.array(kin), pairs[:, 0], axis=0).tolist()) == sorted(
        np.unique(np.array(kin), axis=0).tolist()
    )
    links = duplicates.links
    for pair, similarity in zip(pairs, duplicates.similarity_of(pairs), strict=True):
        ends = zip(links.first, links.second, links.similarity, strict=True)
        direct = [value for *own, value in ends if {*own} == {*pair}]
        np.testing.assert_equal(similarity, max(direct, default=np.nan))

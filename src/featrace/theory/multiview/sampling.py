"""Drawing a training set and its filters, at a cost that does not grow with d."""

import numpy as np
from numpy.random import Generator, SeedSequence, default_rng

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.multiview import costs, cyclic, recipe
from featrace.theory.multiview.background import sample_background
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.settings import Settings
from featrace.theory.multiview.values import whole_number

# One stream for each part, so that settings which differ in one part share the others: the arms
# of a comparison have the same labels, views and initial alignments with the views.
# A new stream goes last, or every seed's numbers would change.
_STREAMS = (
    *("labels", "views", "spurious", "background", "noise", "filters", "rest", "test"),
    *("label noise", "extra views", "lengths", "positions", "batches", "copies", "partners"),
    *("mixup", "cutmix", "cutout", "block mask", "smooth", "inject"),
)


def stream(seed: int, name: str) -> Generator:
    return default_rng(SeedSequence(seed, spawn_key=(_STREAMS.index(name),)))


def draw(settings: Settings, seed: int = 0, *, explicit: bool = False) -> Draw:
    """Sample the training set and the initial filters. `explicit` keeps all d coordinates."""
    seed = whole_number(seed, "seed", 0)
    costs.check_memory(costs.draw_bytes(settings, explicit), settings, explicit)
    n, order = settings.n, settings.views if settings.permuted else 1
    true_labels, labels = _sample_labels(settings, seed)
    views = _sample_views(settings, stream(seed, "views"))
    rates = np.where(true_labels > 0, *(settings.spurious or (0.0, 0.0)))
    carries = stream(seed, "spurious").random(n) < rates
    extras = (n, len(settings.extra_views or ()))
    extra_views = stream(seed, "extra views").choice(settings.views, extras, p=settings.frequencies)
    positions = _sample_positions(settings, stream(seed, "positions"))
    vectors, filters = _sample_vectors(settings, seed, explicit)

    origins, places = _choose_copies(settings, views)
    if any(settings.copies or ()):
        vectors, order = _write_out_copies(settings, vectors, origins, places), 1
    background = None
    if settings.background_patches:
        independent = sample_background(settings, n, stream(seed, "background"), settings.q)
        background = independent.copied(origins, places)
    return Draw(
        settings,
        vectors,
        order,
        filters,
        labels=labels[origins],
        views=(views[origins] + places) % settings.views,
        carried=np.where(carries[origins], places, -1),
        origins=origins,
        background=background,
        true_labels=true_labels[origins],
        extra_views=(extra_views[origins] + places[:, None]) % settings.views,
        positions=None if positions is None else positions[origins],
        seed=seed,
    )


def _sample_labels(settings: Settings, seed: int) -> tuple[Array, Array]:
    """The true labels, and those trained on: a wrong one is any other class with equal chance."""
    names = np.arange(settings.classes) if recipe.banks(settings) > 1 else np.array([-1, 1])
    true = stream(seed, "labels").choice(settings.classes, size=settings.n)
    rng = stream(seed, "label noise")
    wrong = rng.random(settings.n) < settings.label_noise
    given = (true + wrong * rng.integers(1, settings.classes, settings.n)) % settings.classes
    return names[true], names[given]


def _sample_positions(settings: Settings, rng: Generator) -> Array | None:
    if not recipe.patchwise(settings):
        return None
    positions = np.tile(np.arange(recipe.patch_count(settings)), (settings.n, 1))
    # Counted background patches are listed by view, which would pair like with like in a mixture.
    shuffled = positions if settings.random_positions else positions[:, 2 : settings.patches]
    rng.permuted(shuffled, axis=1, out=shuffled)
    return positions


def _sample_views(settings: Settings, rng: Generator) -> Array:
    if not settings.exact_counts:
        # The default n and rho are there to show three rare views, so none is left empty.
        needs_all = (settings.n, settings.rho) == (Settings.n, Settings.rho)
        while True:
            views = rng.choice(settings.views, size=settings.n, p=settings.frequencies)
            if not needs_all or len(np.unique(views)) == settings.views:
                return views
    shares = settings.n * settings.frequencies
    counts = np.floor(shares).astype(int)
    counts[np.argsort(counts - shares, kind="stable")[: settings.n - counts.sum()]] += 1
    return rng.permutation(np.repeat(np.arange(settings.views), counts))


def _sample_vectors(settings: Settings, seed: int, explicit: bool) -> tuple[Array, Array]:
    """The basis before augmentation (m, r), and the filters (banks C, r), block by block."""
    shape = costs.shape(settings, explicit)
    order, head = shape.order, shape.feature_rows * shape.order
    dominant, noises = settings.n * settings.noise_patches, shape.rows - shape.feature_rows
    channels = settings.channels * recipe.banks(settings)
    table = np.zeros((shape.rows + channels, shape.coordinates))
    noise_rng, filter_rng, rng = (stream(seed, name) for name in ("noise", "filters", "rest"))
    lengths = noise_lengths(settings, dominant, stream(seed, "lengths"))
    energy, spectrum = recipe.view_energy(settings), recipe.noise_spectrum(settings)

    for number, block in enumerate(np.split(table, settings.blocks, axis=1)):
        block[np.arange(shape.feature_rows), np.arange(0, head, order)] = np.sqrt(energy[number])
        gaussians = block[shape.feature_rows :]
        gaussians[:noises, :head] = noise_rng.standard_normal((head, noises)).T
        gaussians[noises:, :head] = filter_rng.standard_normal((head, channels)).T
        rest = gaussians[:, head:]
        if shape.coordinates == settings.dimension:
            for row in rest:
                rng.standard_normal(out=row)
        else:
            width = settings.dimension // settings.blocks
            _fill_bartlett(rest, (width - head) // order, order, rng)
        gaussians[:dominant] *= lengths[:, None] * np.sqrt(spectrum[number])
        gaussians[dominant:noises] *= settings.sigma_zeta
        gaussians[noises:] *= settings.sigma_0
    return table[: shape.rows], table[shape.rows :]


def noise_lengths(settings: Settings, count: int, rng: Generator) -> Array:
    """Each dominant noise's length over sqrt(d): log-normal, with median sigma_xi."""
    scales = np.full(count, settings.sigma_xi / np.sqrt(float(settings.dimension)))
    if settings.noise_spread:
        scales *= rng.lognormal(0, settings.noise_spread, count)
    return scales


def _fill_bartlett(rows: Array, blocks: int, order: int, rng: Generator) -> None:
    """Fill (M, M * order) to stand for M standard normal vectors of `blocks` * order coordinates.

    Bartlett's decomposition: Gram-Schmidt leaves vector i with i normal coordinates and a length
    that is chi-distributed on the rest. Doing so at each frequency of T, over the complex numbers
    where it has a sine, keeps the inner products of all shifted copies too.
    """
    count, real = len(rows), cyclic.real_frequencies(order)
    freedom = float(blocks) - np.arange(count)[:, None]
    lengths = np.zeros((count, order))
    lengths[:, :real] = np.sqrt(rng.chisquare(freedom, size=(count, real)))
    lengths[:, real::2] = np.sqrt(rng.chisquare(2 * freedom, size=(count, (order - real) // 2)))
    for index, (row, last) in enumerate(
        zip(rows, lengths @ cyclic.fourier_basis(order), strict=True)
    ):
        # White noise is white in the Fourier basis too, so only the last block is transformed.
        rng.standard_normal(out=row[: index * order])
        row[index * order : (index + 1) * order] = last


def _choose_copies(settings: Settings, views: Array) -> tuple[Array, Array]:
    """For each training sample: the independent sample that it copies, and the power of T."""
    if settings.augment or settings.permute:
        return np.divmod(np.arange(settings.training_size), settings.views)
    origins, places = [np.arange(settings.n)], [np.zeros(settings.n, dtype=int)]
    for view, count in enumerate(settings.copies or ()):
        others = np.flatnonzero(views != view)
        if count > len(others):
            raise InputError(
                f"--copies asks for {count} copies in view {view + 1}, but the other views have "
                f"only {len(others)} samples to copy. Ask for fewer, or use --augment."
            )
        origins.append(others[:count])
        places.append((view - views[others[:count]]) % settings.views)
    return np.concatenate(origins), np.concatenate(places)


def _write_out_copies(settings: Settings, vectors: Array, origins: Array, places: Array) -> Array:
    """The basis of a training set that holds only part of each orbit."""
    order, features = settings.views, recipe.banks(settings) + bool(settings.spurious)
    noises = vectors[features:].reshape(-1, settings.n, vectors.shape[1])[:, origins]
    for power in range(1, order):
        noises[:, places == power] = cyclic.shift(noises[:, places == power], power, order)
    return np.concatenate([cyclic.orbits(vectors[:features], order), *noises])

"""Each projection against its own definition, built densely from the raw columns."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from scipy.spatial.distance import pdist

import fusionkit as fk
from tests.datasets import blobs


def data(n=80, widths=(6, 8, 7), n_classes=5):
    """Centred views of unit total variance, which FeatureFusion's own scaling leaves alone."""
    X, y = blobs(n, widths, n_classes, noise=1.0)
    return [(view - view.mean(axis=0)) / view.var(axis=0).sum() ** 0.5 for view in X.values()], y


def weights(name, views, y=None, count=4, **params):
    fusion = fk.FeatureFusion(fk.make_projection(name, **params), count).fit(views, y)
    return list(fusion.weights_.values())


def cov(a, b):
    return a.T @ b / len(a)


def within_class(view, y):
    residuals = view - np.array([view[y == label].mean(axis=0) for label in y])
    return cov(residuals, residuals)


def power(matrix, order):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > 1e-10 * values[0]
    return left[:, kept] * values[kept] ** order @ right[kept]


def assert_same_up_to_sign(ours, theirs):
    assert_allclose(ours * np.sign(np.sum(ours * theirs, axis=0)), theirs, atol=1e-7)


def correlation(views, vectors):
    return np.corrcoef([view @ vector for view, vector in zip(views, vectors, strict=True)])


def column(matrices, k):
    return [matrix[:, k] for matrix in matrices]


@pytest.mark.parametrize("orders", [(0.3, 0.6), (0.8, 0.9), (0, 1), (0.5, 0.2)])
@pytest.mark.parametrize("shape", [(80, (6, 8, 7)), (15, (30, 9, 20))], ids=["tall", "wide"])
def test_femcc_solves_its_dense_eigenproblem(orders, shape):
    views, _ = data(*shape)
    blocks = [[power(cov(a, b), orders[a is not b]) for b in views] for a in views]
    root = power(linalg.block_diag(*(row[i] for i, row in enumerate(blocks))), -0.5)
    vectors = np.linalg.eigh(root @ np.block(blocks) @ root)[1][:, :-5:-1]
    ours = weights("femcc", views, within_order=orders[0], between_order=orders[1])
    assert_same_up_to_sign(np.vstack(ours), root @ vectors * 3**0.5)


def test_femcc_at_whole_orders_is_mcca_without_shrinkage():
    views, _ = data()
    ours = weights("femcc", views, within_order=1, between_order=1)
    assert_allclose(np.vstack(ours), np.vstack(weights("mcca", views, shrinkage=0)), atol=1e-9)


@pytest.mark.parametrize("name", ["cca", "gcca", "pls"])
def test_two_view_methods_match_the_closed_form(name):
    (a, b), y = data(widths=(6, 8))
    metric = {
        "cca": lambda view: cov(view, view),
        "gcca": lambda view: within_class(view, y),
        "pls": lambda view: np.eye(view.shape[1]),
    }[name]
    roots = power(metric(a), -0.5), power(metric(b), -0.5)
    left, _, right = np.linalg.svd(roots[0] @ cov(a, b) @ roots[1])
    ours = weights(name, [a, b], y, **({} if name == "pls" else {"shrinkage": 0}))
    expected = np.vstack([roots[0] @ left[:, :4], roots[1] @ right[:4].T])
    assert_allclose(np.abs(np.sum(np.vstack(ours) * expected, 0) / np.sum(expected**2, 0)), 1, 1e-5)
    assert linalg.subspace_angles(np.vstack(ours), expected).max() < 1e-6


def test_cca_is_classical_by_default_when_rows_are_ample():
    views, _ = data(200, (6, 8))
    assert_allclose(weights("cca", views)[0], weights("cca", views, shrinkage=0)[0])


@pytest.mark.parametrize("shrinkage", [0, 0.4])
def test_mcca_agrees_with_cca_zoo(shrinkage):
    peer = pytest.importorskip("cca_zoo.linear")
    views = [view / view.std(axis=0, ddof=1) for view in data()[0]]
    theirs = peer.MCCA(4, shrinkage=shrinkage).fit(views).weights_
    for a, b in zip(weights("mcca", views, shrinkage=shrinkage), theirs, strict=True):
        assert linalg.subspace_angles(a, b).max() < 1e-6


@pytest.mark.parametrize(
    ("name", "params", "loss"),
    [("mcca", {"constraint": "per-set"}, lambda r: -r.sum()), ("micca", {}, np.linalg.det)],
)
def test_per_set_methods_reach_a_general_optimisers_best(name, params, loss):
    views, _ = data(widths=(4, 5, 4))
    ours = weights(name, views, count=3, shrinkage=0, **params)
    for view, each in zip(views, ours, strict=True):
        assert_allclose(cov(view @ each, view @ each), np.eye(3), atol=1e-9)
    losses = [loss(correlation(views, column(ours, k))) for k in range(3)]
    assert losses == sorted(losses)
    best = min(
        optimize.minimize(lambda w: loss(correlation(views, np.split(w, [4, 9]))), start).fun
        for start in np.random.default_rng(0).normal(size=(3, 13))
    )
    assert losses[0] == pytest.approx(best, abs=1e-6)
    assert correlation(views, column(ours, 0)).min() > 0


def test_dmicc_is_a_fixed_point_of_its_update():
    views, y = data()
    vectors = column(weights("dmicc", views, y, count=1, shrinkage=0), 0)
    variates = np.column_stack([view @ each for view, each in zip(views, vectors, strict=True)])
    for i, view in enumerate(views):
        others = np.delete(variates, i, axis=1)
        explained = cov(view, others) @ np.linalg.solve(cov(others, others), cov(others, view))
        best = linalg.eigh(explained, within_class(view, y))[1][:, -1]
        assert_allclose(vectors[i] * np.sign(vectors[i] @ best), best, atol=1e-3)


def test_shrunk_within_class_constraint_holds_on_wide_views():
    views, y = data(12, (11, 11), 3)
    for view, each in zip(views, weights("gcca", views, y, shrinkage=0.3), strict=True):
        scatter = within_class(view, y)
        metric = 0.7 * scatter + 0.3 * np.trace(scatter) / 11 * np.eye(11)
        assert_allclose(each.T @ metric @ each, np.eye(4), atol=1e-6)


@pytest.mark.parametrize("shape", [(300, (4, 5, 4)), (300, (9, 10, 9, 12)), (20, (12, 9, 10))])
def test_mca_is_the_hosvd_of_the_covariance_tensor(shape):
    views, _ = data(*shape)
    letters = "abcd"[: len(views)]
    tensor = np.einsum(",".join(f"n{each}" for each in letters) + f"->{letters}", *views)
    for i, each in enumerate(weights("mca", views)):
        unfolding = np.moveaxis(tensor, i, 0).reshape(len(each), -1)
        assert_same_up_to_sign(each, np.linalg.svd(unfolding, full_matrices=False)[0][:, :4])


def test_mffsl_shares_one_projection_after_procrustes():
    (a, b), _ = data(widths=(6, 6))
    rotation = linalg.orthogonal_procrustes(b, a)[0]
    c = b @ rotation
    shared = linalg.eigh(cov(a, c) + cov(c, a), cov(a, a) + cov(c, c))[1][:, :-5:-1] * 2**0.5
    ours = weights("mffsl", [a, b], shrinkage=0)
    assert_same_up_to_sign(np.vstack(ours), np.vstack([shared, rotation @ shared]))


def test_mffsl_undoes_a_rotation_of_each_view():
    [view], _ = data(widths=(6,))
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 6, 6)))[0]
    fused = fk.FeatureFusion("mffsl", 4, "views").fit_transform([view @ turn for turn in turns])
    for a, b in itertools.pairwise(fused.values()):
        assert_allclose(a, b, atol=1e-8)


def test_dca_makes_the_cross_covariance_the_identity_within_the_class_means_span():
    views, y = data(widths=(6, 8))
    ours = weights("dca", views, y, count=6)
    assert_allclose(
        cov(views[0] @ ours[0], views[1] @ ours[1]), np.diag([1] * 4 + [0] * 2), atol=1e-9
    )
    for view, each in zip(views, ours, strict=True):
        means = np.array([view[y == label].mean(axis=0) for label in y])
        between = cov(means @ each, means @ each)
        assert_allclose(between, np.diag(between.diagonal()), atol=1e-9)
        assert linalg.subspace_angles(each[:, :4], linalg.orth(means.T, 1e-9)).max() < 1e-7


@pytest.mark.parametrize("name", ["serial", "parallel"])
def test_stacking_keeps_every_distance(name):
    views, _ = data(widths=(6, 8))
    assert_allclose(pdist(fk.FeatureFusion(name).fit_transform(views)), pdist(np.hstack(views)))


def test_parallel_is_complex_pca():
    views, _ = data(widths=(6, 8))
    a, b = fk.FeatureFusion("serial", 8, "views").fit_transform(views).values()
    z = a + 2j * b
    fusion = fk.FeatureFusion(fk.make_projection("parallel", theta=2), 3)
    real, imaginary = np.split(fusion.fit_transform(views), 2, axis=1)
    ours = real + 1j * imaginary
    expected = np.linalg.eigvalsh(cov(z.conj(), z))[:-4:-1]
    assert_allclose(cov(ours.conj(), ours), np.diag(expected), atol=1e-10)
    assert list(fusion.get_feature_names_out()[2:4]) == ["fused.real2", "fused.imag0"]


@pytest.mark.parametrize(
    ("name", "other"),
    {"cca": "mcca", "pls": "mcca", "gcca": "dmicc", "dca": "dmicc", "parallel": "serial"}.items(),
)
def test_a_two_view_method_names_the_one_for_more(name, other):
    with pytest.raises(ValueError, match=f"two views, but X has 3. Use '{other}'"):
        fk.FeatureFusion(name).fit(*data())


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("femcc", {"within_order": 1.5}),
        ("femcc", {"between_order": "best"}),
        ("femcc", {"grid": []}),
        ("cca", {"shrinkage": -1}),
        ("mcca", {"constraint": "perset"}),
    ],
)
def test_bad_parameters_are_named(name, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fk.make_projection(name, **params)

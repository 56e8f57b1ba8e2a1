"""A prior with only `value` and `prox`, named in a script, in freshly started processes."""

from tests.packages import ELASTIC, run_script

SCRIPT = """
import multiprocessing, pickle
from concurrent.futures import ProcessPoolExecutor
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

fk.register("mine")(Elastic)
rng = np.random.default_rng(0)
y = np.arange(24) % 3
X = fk.Views([rng.normal(size=(3, 6))[y] + rng.normal(size=(24, 6)) for _ in range(2)])

def agree(model, grid):
    one, two = (
        GridSearchCV(model, grid, cv=2, n_jobs=n, scoring="neg_log_loss", error_score="raise")
        .fit(X, y) for n in (1, 2)
    )
    scores = two.cv_results_["mean_test_score"]
    np.testing.assert_allclose(scores, one.cv_results_["mean_test_score"], rtol=1e-6)
    assert len(set(scores)) == len(scores)
    again = pickle.loads(pickle.dumps(two))
    np.testing.assert_array_equal(again.predict_proba(X), two.predict_proba(X))

if __name__ == "__main__":
    plain = {"weighter": "uniform", "decision": "residual"}
    agree(fk.FusionClassifier(**plain), {"prior": ["joint", "mine"]})
    agree(fk.FusionClassifier("mine", **plain), {"alpha": [0.05, 0.2]})
    agree(fk.FusionClassifier(Elastic(), **plain), {"prior__ridge": [0.1, 9]})
    agree(fk.make_method("mine+possibilistic", alpha=0.1), {"prior__ridge": [0.1, 9]})
    grid = {"fusionclassifier__prior": ["mine"], "fusionclassifier__prior__ridge": [0.1, 9]}
    agree(make_pipeline(fk.FusionClassifier(**plain)), grid)

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        fitted = pool.submit(fk.FusionClassifier("mine", **plain).fit, X, y).result()
    assert type(fitted.prior_) is Elastic

    # The same workers must follow a name that changes its meaning.
    @fk.register("mine", replace=True)
    @fk.register("joint", replace=True)
    @attrs.frozen
    class Stiff(Elastic):
        ridge: float = 50.0

    for name in "mine", "joint":
        model = fk.FusionClassifier(name, **plain)
        folds = cross_validate(model, X, y, cv=4, n_jobs=2, return_estimator=True)
        assert [each.prior_.ridge for each in folds["estimator"]] == [50] * 4
        assert type(fk.make_prior(name)) is Stiff
    print("agreed")
"""


def test_workers_know_names_from_a_script(tmp_path):
    assert run_script(tmp_path, ELASTIC + SCRIPT) == "agreed\n"

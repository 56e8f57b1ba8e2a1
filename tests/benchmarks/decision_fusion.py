"""The decision-fusion presets on mfeat, beside the same sums built from scikit-learn alone."""

import time
import warnings

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fusionkit as fk
from tests.datasets import load, split


class Summed:
    def __init__(self, make):
        self.make = make

    def fit(self, X, y):
        self.models = [make_pipeline(StandardScaler(), self.make()).fit(m, y) for m in X.values()]

    def predict(self, X):
        pairs = zip(self.models, X.values(), strict=True)
        return self.models[0].classes_[sum(m.predict_proba(v) for m, v in pairs).argmax(axis=1)]


def seconds(function, *arguments, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    warnings.simplefilter("ignore")
    train, y_train, test, y_test = split(*load("mfeat"), per_class=100, most_test=1000)
    models = {name: fk.make_method(name) for name in ("svm-sum", "slr-sum", "src-sum")}
    models["SVC"] = Summed(lambda: CalibratedClassifierCV(SVC(C=10), ensemble=False))
    models["saga"] = Summed(lambda: LogisticRegression(C=1 / 3, l1_ratio=1, solver="saga"))
    print(f"{'':10}accuracy  fit, s  ms a row  ms for one row alone")
    for name, model in models.items():
        fit = seconds(model.fit, train, y_train, repeats=1 if name == "saga" else 2)
        accuracy = np.mean(model.predict(test) == y_test)
        batch = seconds(model.predict, test, repeats=2) / len(test)
        alone = seconds(model.predict, test[:1], repeats=10)
        print(f"{name:10}{accuracy:8.1%}{fit:8.2f}{1000 * batch:10.3f}{1000 * alone:10.2f}")


if __name__ == "__main__":
    main()

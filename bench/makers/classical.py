"""Pipelines of scikit-learn, LightGBM and XGBoost, fitted to seeded data and exported by their own converters."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

FEATURES = 32
#: The last columns, which hold whole numbers below CATEGORIES.
CATEGORICAL_FEATURES = 4
CATEGORIES = 6
MISSING_SHARE = 0.02
CLASSES = 3
TRAINING_ROWS = 5000
#: The newest that the converters of LightGBM and XGBoost write.
OPSET = 15


def table(rows: int, seed: int) -> NDArray[Any]:
    """Normal values, of which some are missing, and then categories."""
    generator = np.random.default_rng(seed)
    numbers = generator.standard_normal((rows, FEATURES - CATEGORICAL_FEATURES))
    numbers[generator.random(numbers.shape) < MISSING_SHARE] = np.nan
    return np.hstack([numbers, generator.integers(0, CATEGORIES, (rows, CATEGORICAL_FEATURES))]).astype(np.float32)


def _training_data(classify: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    x, generator = table(TRAINING_ROWS, seed=1), np.random.default_rng(2)
    scores = np.sin(np.nan_to_num(x)) @ generator.standard_normal((FEATURES, CLASSES))
    scores += generator.standard_normal(scores.shape)
    return x, scores.argmax(axis=1) if classify else scores[:, 0]


def _export_pipeline(estimator: Any, path: Path) -> None:
    """Imputes, scales and encodes before the estimator."""
    import skl2onnx
    from sklearn import base, compose, impute, pipeline, preprocessing

    numeric = FEATURES - CATEGORICAL_FEATURES
    columns = compose.make_column_transformer(
        (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), list(range(numeric))),
        (preprocessing.OneHotEncoder(sparse_output=False), list(range(numeric, FEATURES))),
    )
    x, y = _training_data(base.is_classifier(estimator))
    onnx.save(skl2onnx.to_onnx(pipeline.make_pipeline(columns, estimator).fit(x, y), x[:1]), path)


def random_forest(path: Path) -> None:
    from sklearn.ensemble import RandomForestClassifier

    _export_pipeline(RandomForestClassifier(n_estimators=100, min_samples_leaf=2, random_state=0), path)


def logistic_regression(path: Path) -> None:
    from sklearn.linear_model import LogisticRegression

    _export_pipeline(LogisticRegression(), path)


def support_vectors(path: Path) -> None:
    from sklearn.svm import SVR

    _export_pipeline(SVR(), path)


def _boosted_inputs() -> list[tuple[str, Any]]:
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [("X", FloatTensorType([None, FEATURES]))]


def lightgbm_classifier(path: Path) -> None:
    import lightgbm
    import onnxmltools

    estimator = lightgbm.LGBMClassifier(n_estimators=300, num_leaves=63, random_state=0, n_jobs=1, verbose=-1)
    estimator.fit(*_training_data(classify=True), categorical_feature=[FEATURES - 1])
    onnx.save(onnxmltools.convert_lightgbm(estimator, initial_types=_boosted_inputs(), target_opset=OPSET), path)


def xgboost_regressor(path: Path) -> None:
    import onnxmltools
    import xgboost

    estimator = xgboost.XGBRegressor(n_estimators=1000, max_depth=7, learning_rate=0.02, random_state=0, n_jobs=1)
    estimator.fit(*_training_data(classify=False))
    onnx.save(onnxmltools.convert_xgboost(estimator, initial_types=_boosted_inputs(), target_opset=OPSET), path)

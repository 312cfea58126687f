"""The peer: openSMILE's ComParE features and a linear SVM, on every core. Prints the UAR in per cent.

    python compare_svm.py emodb|ravdess FOLDER

It imports nothing of `emotion`, so that its time is its own. Its folds are those of `protocol=speakers`.
"""

import sys
from pathlib import Path

import numpy as np
import opensmile
import soundfile
from joblib import Parallel, cpu_count, delayed
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

RAVDESS_FOLDS = [[1, 11, 20, 21], [4, 10, 12, 14], [8, 9, 19, 23], [3, 5, 7, 24], [2, 15, 16, 18], [6, 13, 17, 22]]


def extract(paths):
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
    clips = (soundfile.read(path, dtype="float32", always_2d=True) for path in paths)
    return np.stack([smile(clip.mean(1), rate).ravel() for clip, rate in clips])


corpus, folder = sys.argv[1:]
paths = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".wav", ".flac"))
if corpus == "ravdess":
    labels, speakers = np.array([[int(path.stem.split("-")[field]) for path in paths] for field in (2, 6)])
    folds = RAVDESS_FOLDS
else:
    labels, speakers = np.array([path.stem[5] for path in paths]), np.array([path.stem[:2] for path in paths])
    folds = np.unique(speakers)

features = np.vstack(Parallel(-1)(delayed(extract)(part) for part in np.array_split(paths, cpu_count())))
predicted = np.empty_like(labels)
for fold in folds:
    test = np.isin(speakers, fold)
    scaled = StandardScaler().fit(features[~test]).transform(features)
    gram = scaled @ scaled[~test].T
    svm = SVC(C=0.01, kernel="precomputed", class_weight="balanced").fit(gram[~test], labels[~test])
    predicted[test] = svm.predict(gram[test])
print(f"{100 * balanced_accuracy_score(labels, predicted):.1f}")

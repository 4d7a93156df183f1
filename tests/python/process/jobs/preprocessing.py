"""scikit-learn prepares features for a PyTorch model. The script sets no seed."""

import os

import numpy as np
import threadpoolctl
import torch
from reporting import print_digest
from sklearn import cluster, datasets, decomposition, linear_model, model_selection, pipeline, preprocessing

from samebits.process import unvouched

threadpoolctl.threadpool_limits(len(os.sched_getaffinity(0)))  # which must change nothing
x, y = datasets.make_classification(3000, 40, n_informative=10)
x, _, y, _ = model_selection.train_test_split(np.exp(x / 4), y)
steps = pipeline.make_pipeline(
    preprocessing.PowerTransformer(),
    decomposition.PCA(20, svd_solver="randomized"),
    preprocessing.StandardScaler(),
    pipeline.make_union(preprocessing.FunctionTransformer(), cluster.KMeans(8, n_init=2)),
)
features = steps.fit_transform(x)
features = np.c_[features, linear_model.LogisticRegression().fit(features, y).predict_proba(features)]
model = torch.nn.Sequential(torch.nn.Linear(30, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2)).double()
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(40):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(torch.from_numpy(features)), torch.from_numpy(y))
    loss.backward()
    optimizer.step()
print_digest(model, loss=loss.item(), unvouched=list(unvouched.found()))

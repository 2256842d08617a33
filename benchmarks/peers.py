"""Other libraries' models. Building their input is not timed, nor is building a Trainset."""

import os
from collections import defaultdict
from contextlib import redirect_stderr
from io import StringIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, identity


def threads():
    return int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))


def frame(trainset):
    return pd.DataFrame(trainset.all_ratings(), columns=["user_id", "item_id", "rating"])


def matrix(trainset):
    ratings = frame(trainset)
    return csr_matrix((ratings.rating, (ratings.user_id, ratings.item_id)))


def inner_ids(trainset, testset):
    """Of the users and of the items; -1 for an unknown one."""
    users, items = trainset._raw2inner_id_users, trainset._raw2inner_id_items
    return np.array([(users.get(u, -1), items.get(i, -1)) for u, i, _ in testset]).T


def known_queries(trainset, testset):
    return sorted(query for query in inner_ids(trainset, testset).T.tolist() if min(query) >= 0)


def cornac_knn(trainset, testset, user_based):
    """A job that fits and tests."""
    import cornac

    data = cornac.data.Dataset.from_uir(list(trainset.all_ratings()))
    data.matrix  # noqa: B018 - built on first use
    queries = [(data.uid_map[u], data.iid_map[i]) for u, i in known_queries(trainset, testset)]
    cls = cornac.models.UserKNN if user_based else cornac.models.ItemKNN
    model = cls(k=40, similarity="pearson", num_threads=threads(), verbose=False)
    return lambda: (model.fit(data), [model.score(u, i) for u, i in queries])


def lenskit_knn(trainset, testset, user_based):
    """A job that fits and tests, one user at a time."""
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer, UserKNNScorer

    data, wanted = from_interactions_df(frame(trainset)), defaultdict(list)
    for u, i in known_queries(trainset, testset):
        wanted[u].append(i)
    queries = [
        (RecQuery(user_id=user, history_items=data.user_row(user)), ItemList(items))
        for user, items in wanted.items()
    ]
    scorer = (UserKNNScorer if user_based else ItemKNNScorer)(max_nbrs=40)
    return lambda: (scorer.train(data), [scorer(*query) for query in queries])


def myfm_estimates(trainset, testset, seed):
    """A Bayesian factorisation machine of rank 10, with who rated what as features."""
    from myfm import MyFMRegressor, RelationBlock
    from scipy.sparse import hstack, vstack

    ratings, rated = frame(trainset), matrix(trainset)
    rated.data[:] = 1
    tables = []
    for side in (rated, rated.T.tocsr()):
        others = side.multiply(1 / np.sqrt(side.sum(axis=1)))
        table = hstack([identity(side.shape[0]), others])
        tables.append(vstack([table, csr_matrix((1, table.shape[1]))]).tocsr())  # for unknown ids

    def blocks(*ids):
        return [RelationBlock(at % t.shape[0], t) for at, t in zip(ids, tables, strict=True)]

    model = MyFMRegressor(rank=10, random_seed=seed)
    with redirect_stderr(StringIO()):  # its progress bar
        model.fit(
            None,
            ratings.rating.to_numpy(),
            X_rel=blocks(ratings.user_id.to_numpy(), ratings.item_id.to_numpy()),
            group_shapes=[*rated.shape, *rated.shape[::-1]],
            n_iter=200,
            n_kept_samples=150,
            callback=lambda *_: (False, None),
        )
    return np.clip(
        model.predict(None, blocks(*inner_ids(trainset, testset))), *trainset.rating_scale
    )


# Each of these takes a users by items matrix of ones, and gives every user's n best items.


def implicit_lists(model, ones, n, include_seen=False):
    model.fit(ones, show_progress=False)
    users = np.arange(ones.shape[0])
    return model.recommend(users, ones, N=n, filter_already_liked_items=not include_seen)[0]


def implicit_bm25(ones, n, k, k1, b, include_seen=False):
    from implicit.nearest_neighbours import BM25Recommender

    return implicit_lists(
        BM25Recommender(k, k1, b, threads()), ones.astype(np.float64), n, include_seen
    )


def implicit_als(ones, n, factors, reg, alpha, include_seen=False):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # as its manual asks
        model = AlternatingLeastSquares(factors, reg, alpha, num_threads=threads(), random_state=0)
        model.fit(ones, show_progress=False)
    users = np.arange(ones.shape[0])
    return model.recommend(users, ones, N=n, filter_already_liked_items=not include_seen)[0]


def ease(ones, n, reg):
    """Steck 2019, in plain NumPy."""
    weights = np.linalg.inv((ones.T @ ones).toarray() + reg * np.eye(ones.shape[1], dtype="f4"))
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    scores = ones @ weights
    scores[ones.nonzero()] = -np.inf
    return np.argsort(-scores, axis=1)[:, :n]


def as_algorithm(trainset, lists):
    """Ready-made lists in the shape that evaluate_ranking takes."""
    us, places = np.nonzero(lists >= 0)
    raw = (
        map(trainset.to_raw_uid, us.tolist()),
        map(trainset.to_raw_iid, lists[us, places].tolist()),
    )
    return with_lists(trainset, pd.DataFrame(zip(*raw, strict=True), columns=["user", "item"]))


def with_lists(trainset, rows):
    return SimpleNamespace(
        trainset=trainset, recommend_all=lambda n, users, **_: rows[rows.user.isin(users)]
    )


def ones_of(trainset):
    ones = matrix(trainset).astype(np.float32)
    ones.data[:] = 1
    return ones

"""Other libraries' k-NN. Building their input is not timed, nor is building a Trainset."""

import os
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from common import seconds

SAMPLE = 5  # the peers score one query or one user at a time, which takes them minutes


def threads():
    return int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))


def frame(trainset):
    return pd.DataFrame(trainset.all_ratings(), columns=["user_id", "item_id", "rating"])


def matrix(trainset):
    ratings = frame(trainset)
    return csr_matrix((ratings.rating, (ratings.user_id, ratings.item_id)))


def sampled_queries(trainset, testset):
    """All queries of every SAMPLE-th user, by inner id."""
    users, items = trainset._raw2inner_id_users, trainset._raw2inner_id_items
    known = [(users[u], items[i]) for u, i, _ in testset if u in users and i in items]
    return sorted(query for query in known if query[0] % SAMPLE == 0)


def fit_and_test_seconds(fit, test, share):
    """A whole fit, plus the test of a sample scaled up to the whole testset."""
    return seconds(fit) + seconds(test) / share


def cornac_seconds(trainset, testset, user_based):
    import cornac

    data = cornac.data.Dataset.from_uir(list(trainset.all_ratings()))
    data.matrix  # noqa: B018 - built on first use
    queries = [(data.uid_map[u], data.iid_map[i]) for u, i in sampled_queries(trainset, testset)]
    cls = cornac.models.UserKNN if user_based else cornac.models.ItemKNN
    model = cls(k=40, similarity="pearson", num_threads=threads(), verbose=False)
    return fit_and_test_seconds(
        lambda: model.fit(data),
        lambda: [model.score(u, i) for u, i in queries],
        len(queries) / len(testset),
    )


def lenskit_seconds(trainset, testset, user_based):
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer, UserKNNScorer

    data, wanted = from_interactions_df(frame(trainset)), defaultdict(list)
    for u, i in sampled_queries(trainset, testset):
        wanted[u].append(i)
    queries = [(RecQuery(u, data.user_row(u)), ItemList(items)) for u, items in wanted.items()]
    scorer = (UserKNNScorer if user_based else ItemKNNScorer)(max_nbrs=40)
    return fit_and_test_seconds(
        lambda: scorer.train(data),
        lambda: [scorer(*query) for query in queries],
        sum(map(len, wanted.values())) / len(testset),
    )


def implicit_lists(trainset):
    """The job returns each inner user id's ten inner item ids."""
    from implicit.nearest_neighbours import CosineRecommender

    ratings = matrix(trainset)

    def job():
        model = CosineRecommender(K=40, num_threads=threads())
        model.fit(ratings, show_progress=False)
        return model.recommend(np.arange(trainset.n_users), ratings, N=10)[0]

    return job


def lenskit_lists(trainset):
    """As `implicit_lists`. Feedback is implicit, the mode that LensKit has for ranking."""
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer

    data = from_interactions_df(frame(trainset))
    queries = [RecQuery(u, data.user_row(u)) for u in trainset.all_users()]
    everything = ItemList(item_nums=np.arange(data.item_count), vocabulary=data.items)

    def job():
        scorer = ItemKNNScorer(max_nbrs=40, save_nbrs=40, feedback="implicit")
        scorer.train(data)
        lists = []
        for query in queries:
            scores = np.nan_to_num(scorer(query, everything).scores())
            scores[query.query_items.numbers(vocabulary=data.items)] = 0
            best = np.argpartition(-scores, 10)[:10]
            lists.append(everything.ids()[best[np.argsort(-scores[best])]])
        return lists

    return job
